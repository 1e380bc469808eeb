// Which code objects of an offload bundle a GPU gets.

#include <elf.h>
#include <gmock/gmock.h>

#include "hsa/code_object.h"

namespace hsarr::test {
namespace {

// Each entry is only a header, whose flags are its number.
Bytes bundle_for(const std::vector<std::string>& processors) {
  constexpr uint64_t kFirstEntry = 1024;
  constexpr std::string_view kMagic = "__CLANG_OFFLOAD_BUNDLE__";
  Bytes bundle(kMagic.begin(), kMagic.end()), entries;
  append(bundle, bytes_of(uint64_t{processors.size()}));
  for (uint32_t number = 0; number < processors.size(); ++number) {
    const std::string target = "hipv4-amdgcn-amd-amdhsa--" + processors[number];
    append(bundle, bytes_of(std::array<uint64_t, 3>{kFirstEntry + entries.size(), sizeof(Elf64_Ehdr), target.size()}));
    bundle.insert(bundle.end(), target.begin(), target.end());
    append(entries, bytes_of(Elf64_Ehdr{.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                                        .e_machine = EM_AMDGPU,
                                        .e_flags = number}));
  }
  bundle.resize(kFirstEntry);
  append(bundle, entries);
  return bundle;
}

TEST(Bundle, GivesAGpuItsOwnCodeOrElseTheGenericCodeOfItsFamily) {
  const Bytes bundle = bundle_for({"gfx11-generic", "gfx1100", "gfx9-generic"});
  const auto chosen_by = [&](const std::string& processor) {
    std::vector<uint32_t> numbers;
    for (const ByteView entry : code_objects_in(bundle, "amdgcn-amd-amdhsa--" + processor))
      numbers.push_back(value_at<Elf64_Ehdr>(entry, 0).e_flags);
    return numbers;
  };
  EXPECT_THAT(chosen_by("gfx1100"), testing::ElementsAre(1));
  EXPECT_THAT(chosen_by("gfx1151"), testing::ElementsAre(0));
  EXPECT_THAT(chosen_by("gfx906:xnack-"), testing::ElementsAre(2));
  EXPECT_THAT(chosen_by("gfx90a"), testing::IsEmpty());
}

}  // namespace
}  // namespace hsarr::test
