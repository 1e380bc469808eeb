// Calls every function of the core and finalizer tables.
#include <fcntl.h>
#include <hsa/hsa_ext_finalize.h>
#include <hsa/hsa_ext_image.h>
#include <hsa/hsa_ven_amd_loader.h>

#include "tests/programs/hsa/calls.h"

// FUNCTION_relaxed, FUNCTION_scacquire and so on, as arguments of the macro DO.
#define LOAD_ORDERS(DO, function) \
  DO(function##_relaxed);         \
  DO(function##_scacquire)
#define STORE_ORDERS(DO, function) \
  DO(function##_relaxed);          \
  DO(function##_screlease)
#define ALL_ORDERS(DO, function) \
  LOAD_ORDERS(DO, function);     \
  DO(function##_screlease);      \
  DO(function##_scacq_screl)
// Calls `exercise` with the function's name and the function.
#define EXERCISE(function) exercise(#function, function)

namespace hsarr::programs {
namespace {

constexpr auto kRounding = HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT;

SCENARIO(calls_system) {
  const hsa_agent_t agent = gpu().agent;
  const char* text;
  uint16_t version;
  bool supported;
  char name[64];
  CALL(hsa_init);
  CALL(hsa_status_string, HSA_STATUS_ERROR_INVALID_QUEUE, &text);
  CALL(hsa_system_get_info, HSA_SYSTEM_INFO_VERSION_MAJOR, &version);
  CALL(hsa_extension_get_name, HSA_EXTENSION_IMAGES, &text);
  CALL(hsa_system_extension_supported, HSA_EXTENSION_IMAGES, 1, 0, &supported);
  CALL(hsa_system_major_extension_supported, HSA_EXTENSION_IMAGES, 1, &version, &supported);
  CALL(hsa_agent_extension_supported, HSA_EXTENSION_IMAGES, agent, 101, 102, &supported);
  CALL(hsa_agent_major_extension_supported, HSA_EXTENSION_IMAGES, agent, 103, &version, &supported);
  hsa_ext_images_1_pfn_t images;
  TRY(hsa_system_get_extension_table, HSA_EXTENSION_IMAGES, 1, 0, &images);
  hsa_ven_amd_loader_1_01_pfn_t loader;
  CALL(hsa_system_get_major_extension_table, HSA_EXTENSION_AMD_LOADER, 1, sizeof loader, &loader);
  CALL(hsa_iterate_agents, kVisitAll, nullptr);
  CALL(hsa_agent_get_info, agent, HSA_AGENT_INFO_NAME, name);
  REQUIRE(TRY(hsa_agent_get_info, {}, HSA_AGENT_INFO_NAME, name) == HSA_STATUS_ERROR_INVALID_AGENT);
  CALL(hsa_agent_get_exception_policies, agent, HSA_PROFILE_BASE, &version);
  std::vector<hsa_cache_t> caches;
  CALL(hsa_agent_iterate_caches, agent, collect<hsa_cache_t>, &caches);
  CALL(hsa_cache_get_info, caches.at(0), HSA_CACHE_INFO_LEVEL, name);
  CALL(hsa_shut_down);  // The runtime counts, so it is still running.
  mix_and_check(Queue(), 1);
}

SCENARIO(calls_isa) {
  std::vector<hsa_isa_t> isas;
  CALL(hsa_agent_iterate_isas, gpu().agent, collect<hsa_isa_t>, &isas);
  hsa_isa_t isa = isas.at(0);
  uint32_t number;
  char name[256] = {};
  CALL(hsa_isa_get_info, isa, HSA_ISA_INFO_NAME_LENGTH, 0, &number);
  CALL(hsa_isa_get_info_alt, isa, HSA_ISA_INFO_NAME, name);
  REQUIRE(TRY(hsa_isa_from_name, "no-such-isa", &isa) == HSA_STATUS_ERROR_INVALID_ISA_NAME);
  CALL(hsa_isa_from_name, name, &isa);
  bool compatible = false;
  CALL(hsa_isa_compatible, isa, isas[0], &compatible);
  REQUIRE(compatible);
  uint16_t policies;
  CALL(hsa_isa_get_exception_policies, isa, HSA_PROFILE_BASE, &policies);
  hsa_round_method_t method;
  CALL(hsa_isa_get_round_method, isa, HSA_FP_TYPE_32, HSA_FLUSH_MODE_FTZ, &method);
  std::vector<hsa_wavefront_t> wavefronts;
  CALL(hsa_isa_iterate_wavefronts, isa, collect<hsa_wavefront_t>, &wavefronts);
  CALL(hsa_wavefront_get_info, wavefronts.at(0), HSA_WAVEFRONT_INFO_SIZE, &number);
  mix_and_check(Queue(), 1);
}

SCENARIO(calls_signals) {
  hsa_signal_t signal;
  hsa_signal_value_t value = 1000;
  CALL(hsa_signal_create, value, 1, &host().agent, &signal);
  REQUIRE(TRY(hsa_signal_create, 1001, 0, nullptr, nullptr) == HSA_STATUS_ERROR_INVALID_ARGUMENT);
  const auto expect_value = [&] { REQUIRE(hsa_signal_load_relaxed(signal) == value); };
  const auto applying = [&](auto operation) {
    return [&, operation](const char* name, auto function) {
      static hsa_signal_value_t operand = 0x123456;
      operand += 0x10101;
      reported(name, function, signal, operand);
      value = operation(value, operand);
      expect_value();
    };
  };
  {
    const auto exercise = applying([](auto, auto operand) { return operand; });
    STORE_ORDERS(EXERCISE, hsa_signal_store);
    STORE_ORDERS(EXERCISE, hsa_signal_silent_store);
    ALL_ORDERS(EXERCISE, hsa_signal_exchange);
  }
#define APPLY(function, operation)             \
  {                                            \
    const auto exercise = applying(operation); \
    ALL_ORDERS(EXERCISE, function);            \
  }
  APPLY(hsa_signal_and, std::bit_and())
  APPLY(hsa_signal_or, std::bit_or())
  APPLY(hsa_signal_xor, std::bit_xor())
  APPLY(hsa_signal_subtract, std::minus())
  APPLY(hsa_signal_add, std::plus())
#undef APPLY
  {
    const auto exercise = [&](const char* name, auto function) {
      REQUIRE(reported(name, function, signal, value, value + 1) == value);
      ++value;
      REQUIRE(reported(name, function, signal, 999, 998) == value);
    };
    ALL_ORDERS(EXERCISE, hsa_signal_cas);
  }
  {
    const auto exercise = [&](const char* name, auto function) { REQUIRE(reported(name, function, signal) == value); };
    LOAD_ORDERS(EXERCISE, hsa_signal_load);
  }
  {
    const auto exercise = [&](const char* name, auto function) {
      REQUIRE(reported(name, function, signal, HSA_SIGNAL_CONDITION_GTE, 777, 5555, HSA_WAIT_STATE_ACTIVE) == value);
      reported(name, function, signal, HSA_SIGNAL_CONDITION_EQ, 778, 5556, HSA_WAIT_STATE_BLOCKED);  // Times out.
    };
    LOAD_ORDERS(EXERCISE, hsa_signal_wait);
  }
  hsa_signal_group_t group;
  CALL(hsa_signal_group_create, 1, &signal, 1, &host().agent, &group);
  const auto exercise = [&](const char* name, auto function) {
    const hsa_signal_condition_t condition = HSA_SIGNAL_CONDITION_EQ;
    hsa_signal_t which;
    hsa_signal_value_t seen;
    check(reported(name, function, group, &condition, &value, HSA_WAIT_STATE_ACTIVE, &which, &seen));
  };
  LOAD_ORDERS(EXERCISE, hsa_signal_group_wait_any);
  CALL(hsa_signal_group_destroy, group);
  CALL(hsa_signal_destroy, signal);
  mix_and_check(Queue(), 1);
}

SCENARIO(calls_queues) {
  const hsa_agent_t agent = gpu().agent;
  hsa_queue_t* queue;
  REQUIRE(TRY(hsa_queue_create, agent, 100, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, 0, 0, &queue) ==
          HSA_STATUS_ERROR_INVALID_ARGUMENT);
  CALL(hsa_queue_create, agent, 128, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, 4096, 2048, &queue);
  mix_and_check(Queue(queue), 1);
  CALL(hsa_queue_inactivate, queue);
  CALL(hsa_queue_destroy, queue);

  // No GPU reads a soft queue, so its indices may take any value.
  CALL(hsa_soft_queue_create, kernarg_region(), 256, HSA_QUEUE_TYPE_MULTI, HSA_QUEUE_FEATURE_AGENT_DISPATCH,
       make_signal(), &queue);
  uint64_t index = 2000;
  {
    const auto exercise = [&](const char* name, auto function) { reported(name, function, queue, index); };
    STORE_ORDERS(EXERCISE, hsa_queue_store_read_index);
    STORE_ORDERS(EXERCISE, hsa_queue_store_write_index);
  }
  {
    const auto exercise = [&](const char* name, auto function) { REQUIRE(reported(name, function, queue) == index); };
    LOAD_ORDERS(EXERCISE, hsa_queue_load_read_index);
    LOAD_ORDERS(EXERCISE, hsa_queue_load_write_index);
  }
  {
    const auto exercise = [&](const char* name, auto function) {
      REQUIRE(reported(name, function, queue, 300) == index);
      index += 300;
    };
    ALL_ORDERS(EXERCISE, hsa_queue_add_write_index);
  }
  const auto exercise = [&](const char* name, auto function) {
    REQUIRE(reported(name, function, queue, index, index + 1) == index);
    ++index;
  };
  ALL_ORDERS(EXERCISE, hsa_queue_cas_write_index);
  CALL(hsa_queue_destroy, queue);
}

SCENARIO(calls_regions) {
  CALL(hsa_agent_iterate_regions, gpu().agent, kVisitAll, nullptr);
  size_t granule;
  CALL(hsa_region_get_info, kernarg_region(), HSA_REGION_INFO_RUNTIME_ALLOC_GRANULE, &granule);
  void* memory;
  REQUIRE(TRY(hsa_memory_allocate, kernarg_region(), size_t{1} << 50, &memory) != HSA_STATUS_SUCCESS);
  CALL(hsa_memory_allocate, kernarg_region(), 12344, &memory);
  Values values = pattern(1);
  CALL(hsa_memory_register, values.data(), 4092);
  CALL(hsa_memory_copy, memory, values.data(), 4096);
  CALL(hsa_memory_deregister, values.data(), 4092);
  CALL(hsa_memory_assign_agent, memory, gpu().agent, HSA_ACCESS_PERMISSION_RW);
  const Words words(static_cast<uint32_t*>(memory), kWords);
  Queue().run(mix(words, words, 2));
  expect_words(words, mixed(values, 2));
  CALL(hsa_memory_free, memory);
}

void run_mix_words(hsa_executable_symbol_t symbol) {
  Kernel loaded{};
  CALL(hsa_executable_symbol_get_info, symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &loaded.object);
  const Words words = store(pinned(), pattern(1));
  Queue().run(mix(words, words, 2, loaded));
  expect_words(words, mixed(pattern(1), 2));
}

// As HIP does, it asks kernels for an attribute of variables.
SCENARIO(symbol_probes) {
  const auto probe = [](hsa_executable_t, hsa_executable_symbol_t symbol, void*) {
    bool constant = false;
    hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_IS_CONST, &constant);
    return HSA_STATUS_SUCCESS;
  };
  for (int i = 0; i < 100; ++i) check(hsa_executable_iterate_symbols(gpu().kernels->handle(), probe, nullptr));
}

SCENARIO(calls_executables) {
  const hsa_agent_t agent = gpu().agent;
  const std::string code = code_object("kernels");
  hsa_code_object_reader_t from_memory, from_file;
  CALL(hsa_code_object_reader_create_from_memory, code.data(), code.size(), &from_memory);
  CALL(hsa_code_object_reader_create_from_file, open(code_object_path("kernels").c_str(), O_RDONLY), &from_file);

  hsa_executable_t executable;
  CALL(hsa_executable_create_alt, HSA_PROFILE_FULL, kRounding, "-create-option", &executable);
  CALL(hsa_executable_global_variable_define, executable, "program_variable", pinned(1).data());
  CALL(hsa_executable_agent_global_variable_define, executable, agent, "agent_variable", vram(1).data());
  CALL(hsa_executable_readonly_variable_define, executable, agent, "readonly_variable", vram(1).data());
  CALL(hsa_executable_load_agent_code_object, executable, agent, from_file, nullptr, nullptr);
  CALL(hsa_executable_freeze, executable, "-freeze-option");
  REQUIRE(TRY(hsa_executable_load_program_code_object, executable, from_memory, nullptr, nullptr) ==
          HSA_STATUS_ERROR_FROZEN_EXECUTABLE);
  uint32_t number;
  CALL(hsa_executable_get_info, executable, HSA_EXECUTABLE_INFO_STATE, &number);
  CALL(hsa_executable_validate, executable, &number);
  CALL(hsa_executable_validate_alt, executable, "-validate-option", &number);
  CALL(hsa_executable_iterate_symbols, executable, kVisitAll, nullptr);
  CALL(hsa_executable_iterate_program_symbols, executable, kVisitAll, nullptr);

  // The kernel is found by iterating, and so has never been asked for by name.
  hsa_executable_symbol_t symbol;
  const auto find_mix_words = [](hsa_executable_t, hsa_agent_t, hsa_executable_symbol_t each, void* found) {
    char name[64] = {};
    check(hsa_executable_symbol_get_info(each, HSA_EXECUTABLE_SYMBOL_INFO_NAME, name));
    if (name == std::string("mix_words.kd")) *static_cast<hsa_executable_symbol_t*>(found) = each;
    return HSA_STATUS_SUCCESS;
  };
  CALL(hsa_executable_iterate_agent_symbols, executable, agent, find_mix_words, &symbol);
  run_mix_words(symbol);
  CALL(hsa_executable_get_symbol_by_name, executable, "tally.kd", &agent, &symbol);
  REQUIRE(TRY(hsa_executable_get_symbol_by_name, executable, "no_such_symbol", &agent, &symbol) ==
          HSA_STATUS_ERROR_INVALID_SYMBOL_NAME);
  CALL(hsa_executable_destroy, executable);
  CALL(hsa_code_object_reader_destroy, from_file);
  CALL(hsa_code_object_reader_destroy, from_memory);
}

// The deprecated way to load code.
SCENARIO(calls_code_objects) {
  std::string code = code_object("kernels");
  hsa_code_object_t object;
  CALL(hsa_code_object_deserialize, code.data(), code.size(), "-deserialize-option", &object);
  const auto allocate_copy = [](size_t size, hsa_callback_data_t, void** copy) {
    *copy = new char[size];
    return HSA_STATUS_SUCCESS;
  };
  void* copy;
  size_t size;
  CALL(hsa_code_object_serialize, object, allocate_copy, {}, "-serialize-option", &copy, &size);
  char version[64];
  TRY(hsa_code_object_get_info, object, HSA_CODE_OBJECT_INFO_VERSION, version);
  CALL(hsa_code_object_iterate_symbols, object, kVisitAll, nullptr);
  hsa_code_symbol_t code_symbol;
  CALL(hsa_code_object_get_symbol, object, "salt_variable", &code_symbol);
  CALL(hsa_code_object_get_symbol_from_name, object, nullptr, "salt_variable", &code_symbol);
  hsa_symbol_kind_t kind;
  CALL(hsa_code_symbol_get_info, code_symbol, HSA_CODE_SYMBOL_INFO_TYPE, &kind);

  hsa_executable_t executable;
  CALL(hsa_executable_create, HSA_PROFILE_FULL, HSA_EXECUTABLE_STATE_UNFROZEN, nullptr, &executable);
  CALL(hsa_executable_load_code_object, executable, gpu().agent, object, nullptr);
  CALL(hsa_executable_freeze, executable, nullptr);
  hsa_executable_symbol_t symbol;
  CALL(hsa_executable_get_symbol, executable, nullptr, "mix_words.kd", gpu().agent, 0, &symbol);
  run_mix_words(symbol);
  CALL(hsa_executable_destroy, executable);
  CALL(hsa_code_object_destroy, object);
}

// ROCr ships no finalizer, so each of these fails.
SCENARIO(calls_finalizer) {
  mix_and_check(Queue(), 1);
  hsa_ext_program_t program = {0x7001};
  uint32_t number;
  hsa_code_object_t object;
  TRY(hsa_ext_program_create, HSA_MACHINE_MODEL_LARGE, HSA_PROFILE_BASE, kRounding, "-program-option", &program);
  TRY(hsa_ext_program_add_module, program, nullptr);
  TRY(hsa_ext_program_iterate_modules, program, kVisitAll, nullptr);
  TRY(hsa_ext_program_get_info, program, HSA_EXT_PROGRAM_INFO_PROFILE, &number);
  TRY(hsa_ext_program_finalize, program, {}, 123, {}, "-finalize-option", HSA_CODE_OBJECT_TYPE_PROGRAM, &object);
  TRY(hsa_ext_program_destroy, program);
}

}  // namespace
}  // namespace hsarr::programs
