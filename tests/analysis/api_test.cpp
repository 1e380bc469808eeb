// The table of functions against HSA's own headers: it becomes static assertions, which a compiler then checks.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <set>

#include "base/text.h"
#include "hsa/functions.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace hsarr::test {
namespace {

constexpr std::string_view kTableTypes[] = {"CoreApiTable", "AmdExtTable", "ImageExtTable", "FinalizerExtTable",
                                            "PcSamplingExtTable"};

constexpr std::string_view kPrelude = R"(
#include <stddef.h>
#include <hsa/hsa_api_trace.h>
template <class T> constexpr size_t size_of = 0;
template <class T> requires (sizeof(T) > 0) constexpr size_t size_of<T> = sizeof(T);
template <class T> constexpr size_t pointee_size = size_t(-1);
template <class T> constexpr size_t pointee_size<T*> = size_of<T>;
struct Signature { size_t result, count = 0, sizes[16]{}, pointees[16]{}; };
// A large structure goes on the stack, after the arguments in registers.
template <class R, class... A> constexpr Signature signature(R (*)(A...)) {
  Signature s{size_of<R>};
  ((sizeof(A) <= 8 ? s.sizes[s.count] = sizeof(A), s.pointees[s.count++] = pointee_size<A> : 0), ...);
  ((sizeof(A) > 8 ? s.sizes[s.count++] = sizeof(A) : 0), ...);
  return s;
}
)";

class HsaHeaders {
 public:
  explicit HsaHeaders(std::string include_directory) : include_directory_(std::move(include_directory)) {
    write_file(scratch_ / "all.cpp", "#include <hsa/hsa_api_trace.h>\n");
    const std::string text = compile("-E", scratch_ / "all.cpp").out;
    for (const std::string_view word : split(text, " \t\n,;()*={}.")) words_.emplace(word);
  }

  bool has(const std::string& word) const { return words_.contains(word); }

  RunResult check(const std::string& assertions) const {
    write_file(scratch_ / "check.cpp", std::string(kPrelude) + assertions);
    return compile("-fsyntax-only", scratch_ / "check.cpp");
  }

 private:
  RunResult compile(const std::string& mode, const std::string& file) const {
    return run({HSARR_CLANG, "-std=c++20", "-w", "-ferror-limit=0", "-DAMD_INTERNAL_BUILD", "-I" + include_directory_,
                "-I" + include_directory_ + "/hsa", mode, file});
  }

  TemporaryDirectory scratch_;
  std::string include_directory_;
  std::set<std::string> words_;
};

std::string parameter_condition(const Parameter& parameter, size_t position) {
  const ValueType& type = *parameter.type;
  const uint64_t whole = type.size * parameter.count;
  if (parameter.passing == Parameter::Passing::value || parameter.passing == Parameter::Passing::stacked) {
    return fmt::format("s.sizes[{}] == {}", position, whole);
  }
  // These two structures vary in length. Otherwise the header's type may be void, an element or the whole.
  if (parameter.name == "image_layout" || parameter.name == "info") return fmt::format("s.pointees[{}] != 0", position);
  return fmt::format("s.pointees[{0}] == 0 || s.pointees[{0}] == {1} || s.pointees[{0}] == {2}", position, whole,
                     type.size);
}

std::string function_assertions(const Function& function, size_t slot) {
  const std::string_view table = kTableTypes[static_cast<size_t>(function.table())];
  std::string text =
      fmt::format("namespace of_{0} {{\nconstexpr Signature s = signature({1}{{}}.{0}_fn);\n", function.name, table);
  const auto require = [&](const std::string& condition) {
    text += fmt::format("static_assert({}, \"{}\");\n", condition, function.name);
  };
  require(fmt::format("offsetof({}, {}_fn) == sizeof(ApiTableVersion) + 8 * {}", table, function.name, slot));
  require(fmt::format("s.result == {} && s.count == {}", function.result->size, function.parameters.size()));
  for (size_t i = 0; i < function.parameters.size(); ++i) require(parameter_condition(function.parameters[i], i));
  return text + "}\n";
}

// ROCr 6 put two functions in the middle of a table, so older headers are held only to the order.
std::string table_assertions(const HsaHeaders& headers) {
  const bool renumbered = headers.has("hsa_amd_memory_async_copy_on_engine_fn");
  std::string text;
  std::array<size_t, std::size(kTableTypes)> counts{};
  for (const Function& function : all_functions()) {
    if (!headers.has(std::string(function.name) + "_fn")) continue;
    const size_t position = counts[static_cast<size_t>(function.table())]++;
    text += function_assertions(function, renumbered ? function.slot() : position);
  }
  for (size_t i = 0; i < counts.size(); ++i) {
    if (!headers.has(std::string(kTableTypes[i]))) continue;
    text += fmt::format("static_assert(sizeof({}) == sizeof(ApiTableVersion) + 8 * {});\n", kTableTypes[i], counts[i]);
  }
  return text;
}

void expect_agreement(const std::string& include_directory, bool has_every_constant) {
  const HsaHeaders headers(include_directory);
  ASSERT_TRUE(headers.has("hsa_init_fn"));
  std::string assertions = table_assertions(headers);
  std::set<std::string> absent;
  for (const auto& [type_name, type] : all_value_types()) {
    for (const Enumerator& constant : type.enumerators) {
      const std::string name = std::string(constant.prefix).append(constant.name);
      const bool is_after_rocr6 = type_name == "queue_info" && constant.value > 1;
      if (!headers.has(name) && !is_after_rocr6) absent.insert(name);
      if (headers.has(name)) assertions += fmt::format("static_assert({} == {});\n", name, constant.value);
    }
  }
  const RunResult result = headers.check(assertions);
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_EQ(has_every_constant ? absent : std::set<std::string>{}, std::set<std::string>{});
}

TEST(FunctionTable, AgreesWithTheInstalledHeaders) { expect_agreement(HSARR_HSA_INCLUDE_DIR, false); }

TEST(FullFunctionTable, AgreesWithTheHeadersOfRocr63) {
  expect_agreement(runtime_directory("6.3.3") + "/../include", true);
}

TEST(FunctionTable, AWrongSlotOrSizeIsNoticed) {
  const HsaHeaders headers(HSARR_HSA_INCLUDE_DIR);
  Function function = function_of(FunctionId::hsa_memory_allocate);
  EXPECT_EQ(headers.check(function_assertions(function, function.slot())).status, 0);
  EXPECT_NE(headers.check(function_assertions(function, function.slot() + 1)).status, 0);
  function.parameters[1].type = &value_type("u32");
  EXPECT_NE(headers.check(function_assertions(function, function.slot())).status, 0);
}

TEST(FunctionTable, EveryCountAndAttributeResolves) {
  for (const Function& function : all_functions()) {
    for (const Parameter& parameter : function.parameters) {
      EXPECT_LT(parameter.count_from.value_or(0), function.parameters.size()) << function.name;
      EXPECT_TRUE(parameter.type->kind != ValueKind::info || function.position_of("attribute")) << function.name;
    }
  }
  for (const auto& [name, type] : all_value_types()) {
    for (const Enumerator& constant : type.enumerators) EXPECT_TRUE(all_value_types().contains(constant.type)) << name;
  }
}

TEST(Api, ListsEachFunctionWithItsTreatment) {
  const nlohmann::json functions = run_hsarr({"api", "--json"}).json().at("functions");
  ASSERT_EQ(functions.size(), all_functions().size());
  const std::set<std::string> treatments = {"reissued", "compared", "substituted", "refused"};
  for (const auto& function : functions) {
    EXPECT_EQ(function.at("captured"), true);
    EXPECT_TRUE(treatments.contains(function.at("replay"))) << function;
    EXPECT_TRUE(function.at("replay") == "reissued" || !function.at("note").get<std::string>().empty()) << function;
  }
}

TEST(Api, ThePageIsCurrent) {
  EXPECT_TRUE(run_hsarr({"api", "--markdown"}).out == read_file(source("docs/api.md")))
      << "Run: build/bin/hsarr api --markdown > docs/api.md";
}

}  // namespace
}  // namespace hsarr::test
