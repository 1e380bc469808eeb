#include "hsa/kernel_names.h"

#include <gmock/gmock.h>

#include <set>

#include "base/text.h"
#include "tests/format/random_trace.h"

namespace hsarr::test {
namespace {

const std::string kParameters = "(float const*, float*, HIP_vector_type<unsigned int, 3u>, long, long, long, long)";

const std::pair<std::string, std::string> kGists[] = {
    {"plain" + kParameters, "plain"},
    {"void rms_norm<256, true>" + kParameters, "rms_norm<256, true>"},
    {"void (anonymous namespace)::attend<(ns::type)1, &(add(float, float)), float const*>" + kParameters,
     "attend<1, add, float const*>"},
    {"std::enable_if<true, void>::type lib::scan<std::pair<int, unsigned int> >" + kParameters,
     "scan<pair<int, unsigned int>>"},
    {"void at::each<4, at::gelu(at::Iterator&)::{lambda()#1}::operator()() const::{lambda(float)#2}>" + kParameters,
     "each<4, gelu::lambda>"},
    {"void run<main::$_0, a<b<c<d<int> > > > >" + kParameters, "run<main::lambda, a<b<c<...>>>>"},
    {"solver::step" + kParameters + " [clone ._omp_fn.3]", "step._omp_fn.3"},
    {"__omp_offloading_803_2a41f7__ZN6solver9integrateIdEEvPT_PKS1_St6vectorIS1_SaIS1_EEmmmm_l214",
     "omp_integrate<double>_l214"},
    {"Cijk_Alik_Bljk_HSS_BH_MT16x16x128_MI16x16x16x1_SE_1LDSB0_APM1_ABV0_ACED0_AF0EM1_AF1EM1_AMAS0_ASE",
     "Cijk_Alik_Bljk_HSS_BH_MT16x16x128"},
    {"_ZN2at6nativeL6reduceILi512E" + std::string(100, 'f'), "reduce"},
    {std::string(100, 'x'), std::string(68, 'x') + "..."},
};

TEST(ShortName, LeavesAShortOneAlone) {
  for (const std::string& name : {std::string("void stage<7u>(unsigned int*, unsigned int const*)"), std::string(),
                                  std::string(kLongestShortName, 'x')}) {
    EXPECT_EQ(short_name(name), name);
  }
}

TEST(ShortName, GivesTheGistAndAHash) {
  for (const auto& [name, gist] : kGists) {
    const std::string shortened = short_name(name);
    EXPECT_EQ(shortened.substr(0, shortened.rfind('#')), gist);
    EXPECT_THAT(shortened, testing::ContainsRegex("#[0-9a-z]{8}$"));
  }
}

TEST(ShortName, TellsApartNamesThatDifferOnlyInWhatItDrops) {
  std::set<std::string> names;
  for (int i = 0; i < 20'000; ++i) names.insert(short_name(kGists[8].first + std::to_string(i)));
  EXPECT_EQ(names.size(), 20'000);
}

TEST(ShortName, OfAnyTextIsShortAndPrintable) {
  Random random(3);
  const std::string_view pieces[] = {
      "<", ">", "(", ")", "{", "]", "::", ", ", " ", "&(", "_l", "99", "速度", " [clone "};
  for (int round = 0; round < 20'000; ++round) {
    std::string name = kGists[random() % std::size(kGists)].first;
    for (int i = random() % 12; i >= 0; --i) {
      name.replace(random() % name.size(), random() % 3, pieces[random() % std::size(pieces)]);
    }
    const std::string shortened = short_name(printable(name));
    ASSERT_LE(shortened.size(), kLongestShortName) << name;
    ASSERT_EQ(printable(shortened), shortened) << name;
  }
}

TEST(Demangle, GivesUpOnAPackWhosePatternDoublesAndDoubles) {
  for (const std::string function : {"1f", "5SZZZ_"}) {  // The second only looks like a reference.
    std::string symbol = "_Z" + function + "Dp1qI1pIiiE";
    EXPECT_THAT(demangle(symbol + "S0_IS1_S1_EE"), testing::HasSubstr("q<p<int, int>, p<p<int, int>, p<int, int> > >"));
    for (const char part : std::string_view("123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")) {
      symbol += {'S', '0', '_', 'I', 'S', part, '_', 'S', part, '_', 'E'};
    }
    EXPECT_EQ(demangle(symbol + "E"), symbol + "E");
  }
}

TEST(Demangle, KnowsTheTypesOfGpuCode) {
  EXPECT_EQ(demangle("_Z5scalePDF16_PKDF16b"), "scale(_Float16*, std::bfloat16_t const*)");
  EXPECT_EQ(demangle("_Z5applyIZ4mainEUlfE_EvT_"), "void apply<main::{lambda(float)#1}>(main::{lambda(float)#1})");
  EXPECT_EQ(demangle("_Z4loadPDv4_DF16_u6__bf16"), "load(_Float16 __vector(4)*, __bf16)");
}

}  // namespace
}  // namespace hsarr::test
