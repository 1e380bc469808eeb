#pragma once

#include <elf.h>
#include <gtest/gtest.h>

#include <cstring>

#include "tests/isa/machine.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace hsarr::differential {

// A code object without relocations, as it lies in memory.
class LoadedCode {
 public:
  LoadedCode(Processor gpu, const std::string& path) : gpu_(gpu), symbols_(test::run({"llvm-nm-19", "-P", path}).out) {
    const std::string file = test::read_file(path);
    const auto* header = reinterpret_cast<const Elf64_Ehdr*>(file.data());
    for (const auto& segment :
         std::span(reinterpret_cast<const Elf64_Phdr*>(&file.at(header->e_phoff)), header->e_phnum)) {
      if (segment.p_type != PT_LOAD) continue;
      image_.resize(segment.p_vaddr + segment.p_memsz);
      std::memcpy(&image_[segment.p_vaddr], &file[segment.p_offset], segment.p_filesz);
    }
  }

  void run(test::Machine& machine, const std::string& kernel, std::vector<uint64_t> arguments, uint16_t threads,
           uint16_t workgroup) {
    const std::string label = kernel + ".kd R ";
    const uint64_t offset = std::stoul(symbols_.substr(symbols_.find(label) + label.size()), nullptr, 16);
    const auto& descriptor = reinterpret_cast<const test::Descriptor&>(image_.at(offset));
    std::vector<uint16_t> packet = {0, 1, workgroup, 1, 1, 0, threads, 0, 1, 0, 1, 0};
    isa::Dispatch dispatch({.gpu = gpu_,
                            .kernel_object = machine.map(image_) + offset,
                            .kernarg_address = machine.map(arguments),
                            .grid = {threads, 1, 1},
                            .workgroup = {workgroup, 1, 1},
                            .group_segment_size = descriptor.sizes[0],
                            .private_segment_size = descriptor.sizes[1],
                            .packet_address = machine.map(packet)},
                           machine);
    ASSERT_EQ(test::run_to_end(dispatch), isa::Dispatch::State::finished)
        << kernel << ": " << dispatch.stop().place.operation;
  }

 private:
  Processor gpu_;
  std::string symbols_;
  std::vector<std::byte> image_;
};

}  // namespace hsarr::differential
