#include "hsa/value_types.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <string>

#include "base/text.h"

namespace hsarr {
namespace {

// Words are constants, counting up from 0 or from the last "=value". One that ends in _ is the prefix of those after
// it. An attribute may add ":type" and "[count]", and those after a + are recent.
constexpr std::pair<const char*, const char*> kEnumerations[] = {
    {"status",
     "HSA_STATUS_ SUCCESS INFO_BREAK ERROR=0x1000 HSA_STATUS_ERROR_ INVALID_ARGUMENT INVALID_QUEUE_CREATION "
     "INVALID_ALLOCATION INVALID_AGENT INVALID_REGION INVALID_SIGNAL INVALID_QUEUE OUT_OF_RESOURCES "
     "INVALID_PACKET_FORMAT RESOURCE_FREE NOT_INITIALIZED REFCOUNT_OVERFLOW INCOMPATIBLE_ARGUMENTS INVALID_INDEX "
     "INVALID_ISA INVALID_CODE_OBJECT INVALID_EXECUTABLE FROZEN_EXECUTABLE INVALID_SYMBOL_NAME "
     "VARIABLE_ALREADY_DEFINED VARIABLE_UNDEFINED EXCEPTION INVALID_ISA_NAME INVALID_CODE_SYMBOL "
     "INVALID_EXECUTABLE_SYMBOL INVALID_FILE=0x1020 INVALID_CODE_OBJECT_READER INVALID_CACHE INVALID_WAVEFRONT "
     "INVALID_SIGNAL_GROUP INVALID_RUNTIME_STATE FATAL INVALID_MEMORY_POOL=40 MEMORY_APERTURE_VIOLATION "
     "ILLEGAL_INSTRUCTION MEMORY_FAULT OUT_OF_REGISTERS=45 RESOURCE_BUSY HSA_STATUS_ CU_MASK_REDUCED=44 "
     "HSA_EXT_STATUS_ERROR_ IMAGE_FORMAT_UNSUPPORTED=0x3000 IMAGE_SIZE_UNSUPPORTED IMAGE_PITCH_UNSUPPORTED "
     "SAMPLER_DESCRIPTOR_UNSUPPORTED INVALID_PROGRAM=0x2000 INVALID_MODULE INCOMPATIBLE_MODULE "
     "MODULE_ALREADY_INCLUDED SYMBOL_MISMATCH FINALIZATION_FAILED DIRECTIVE_MISMATCH"},
    {"condition", "HSA_SIGNAL_CONDITION_ EQ NE LT GTE"},
    {"wait_state", "HSA_WAIT_STATE_ BLOCKED ACTIVE"},
    {"queue_type", "HSA_QUEUE_TYPE_ MULTI SINGLE COOPERATIVE"},
    {"priority", "HSA_AMD_QUEUE_PRIORITY_ LOW NORMAL HIGH"},
    {"profile", "HSA_PROFILE_ BASE FULL"},
    {"rounding", "HSA_DEFAULT_FLOAT_ROUNDING_MODE_ DEFAULT ZERO NEAR"},
    {"executable_state", "HSA_EXECUTABLE_STATE_ UNFROZEN FROZEN"},
    {"access", "HSA_ACCESS_PERMISSION_ NONE RO WO RW"},
    {"coherency", "HSA_AMD_COHERENCY_TYPE_ COHERENT NONCOHERENT"},
    {"copy_direction", "hsaHostToHost hsaHostToDevice hsaDeviceToHost hsaDeviceToDevice"},
    {"geometry", "HSA_EXT_IMAGE_GEOMETRY_ 1D 2D 3D 1DA 2DA 1DB 2DDEPTH 2DADEPTH"},
    {"layout", "HSA_EXT_IMAGE_DATA_LAYOUT_ OPAQUE LINEAR"},
    {"device_type", "HSA_DEVICE_TYPE_ CPU GPU DSP AIE"},
    {"segment", "HSA_AMD_SEGMENT_ GLOBAL READONLY PRIVATE GROUP"},
    {"symbol_kind", "HSA_SYMBOL_KIND_ VARIABLE KERNEL INDIRECT_FUNCTION"},
    {"pool_access", "HSA_AMD_MEMORY_POOL_ACCESS_ NEVER_ALLOWED ALLOWED_BY_DEFAULT DISALLOWED_BY_DEFAULT"},
    {"system_info",
     "HSA_SYSTEM_INFO_ VERSION_MAJOR:u16 VERSION_MINOR:u16 TIMESTAMP:u64 TIMESTAMP_FREQUENCY:u64 SIGNAL_MAX_WAIT:u64 "
     "ENDIANNESS MACHINE_MODEL EXTENSIONS:byte[128] + HSA_AMD_SYSTEM_INFO_ BUILD_VERSION=0x200:text "
     "SVM_SUPPORTED:bool SVM_ACCESSIBLE_BY_DEFAULT:bool MWAITX_ENABLED:bool DMABUF_SUPPORTED:bool "
     "VIRTUAL_MEM_API_SUPPORTED:bool XNACK_ENABLED:bool EXT_VERSION_MAJOR:u16 EXT_VERSION_MINOR:u16"},
    {"agent_info",
     "HSA_AGENT_INFO_ NAME:char[64] VENDOR_NAME:char[64] FEATURE MACHINE_MODEL PROFILE:profile "
     "DEFAULT_FLOAT_ROUNDING_MODE:rounding WAVEFRONT_SIZE WORKGROUP_MAX_DIM:u16[3] WORKGROUP_MAX_SIZE "
     "GRID_MAX_DIM:u32[3] GRID_MAX_SIZE FBARRIER_MAX_SIZE QUEUES_MAX QUEUE_MIN_SIZE QUEUE_MAX_SIZE "
     "QUEUE_TYPE:queue_type NODE DEVICE:device_type CACHE_SIZE:u32[4] ISA:isa EXTENSIONS:byte[128] VERSION_MAJOR:u16 "
     "VERSION_MINOR:u16 BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES FAST_F16_OPERATION:bool HSA_AMD_AGENT_INFO_ "
     "CHIP_ID=0xA000 CACHELINE_SIZE COMPUTE_UNIT_COUNT MAX_CLOCK_FREQUENCY DRIVER_NODE_ID MAX_ADDRESS_WATCH_POINTS "
     "BDFID + MEMORY_WIDTH MEMORY_MAX_FREQUENCY PRODUCT_NAME:char[64] MAX_WAVES_PER_CU NUM_SIMDS_PER_CU "
     "NUM_SHADER_ENGINES NUM_SHADER_ARRAYS_PER_SE HDP_FLUSH:ptr[2] DOMAIN COOPERATIVE_QUEUES:bool UUID:char[0] "
     "ASIC_REVISION SVM_DIRECT_HOST_ACCESS:bool COOPERATIVE_COMPUTE_UNIT_COUNT MEMORY_AVAIL:u64 "
     "TIMESTAMP_FREQUENCY:u64 ASIC_FAMILY_ID=0xA107 UCODE_VERSION SDMA_UCODE_VERSION NUM_SDMA_ENG NUM_SDMA_XGMI_ENG "
     "IOMMU_SUPPORT=0xA110 NUM_XCC DRIVER_UID NEAREST_CPU:agent MEMORY_PROPERTIES:byte[8] AQL_EXTENSIONS:byte[8] "
     "HSA_EXT_AGENT_INFO_ IMAGE_1D_MAX_ELEMENTS=0x3000 IMAGE_1DA_MAX_ELEMENTS IMAGE_1DB_MAX_ELEMENTS "
     "IMAGE_2D_MAX_ELEMENTS:u32[2] IMAGE_2DA_MAX_ELEMENTS:u32[2] IMAGE_2DDEPTH_MAX_ELEMENTS:u32[2] "
     "IMAGE_2DADEPTH_MAX_ELEMENTS:u32[2] IMAGE_3D_MAX_ELEMENTS:u32[3] IMAGE_ARRAY_MAX_LAYERS MAX_IMAGE_RD_HANDLES "
     "MAX_IMAGE_RORW_HANDLES MAX_SAMPLER_HANDLERS IMAGE_LINEAR_ROW_PITCH_ALIGNMENT"},
    {"cache_info", "HSA_CACHE_INFO_ NAME_LENGTH NAME:char[0] LEVEL:byte SIZE"},
    {"region_info",
     "HSA_REGION_INFO_ SEGMENT GLOBAL_FLAGS SIZE:u64 ALLOC_MAX_SIZE=4:u64 RUNTIME_ALLOC_ALLOWED:bool "
     "RUNTIME_ALLOC_GRANULE:u64 RUNTIME_ALLOC_ALIGNMENT:u64 ALLOC_MAX_PRIVATE_WORKGROUP_SIZE HSA_AMD_REGION_INFO_ "
     "HOST_ACCESSIBLE=0xA000:bool BASE:ptr BUS_WIDTH MAX_CLOCK_FREQUENCY"},
    {"pool_info",
     "HSA_AMD_MEMORY_POOL_INFO_ SEGMENT:segment GLOBAL_FLAGS SIZE:u64 RUNTIME_ALLOC_ALLOWED=5:bool "
     "RUNTIME_ALLOC_GRANULE:u64 RUNTIME_ALLOC_ALIGNMENT:u64 ACCESSIBLE_BY_ALL=15:bool + ALLOC_MAX_SIZE:u64 LOCATION "
     "RUNTIME_ALLOC_REC_GRANULE:u64"},
    {"agent_pool_info", "HSA_AMD_AGENT_MEMORY_POOL_INFO_ ACCESS:pool_access NUM_LINK_HOPS + LINK_INFO:u32[7]"},
    {"isa_info",
     "HSA_ISA_INFO_ NAME_LENGTH NAME:char[0] CALL_CONVENTION_COUNT CALL_CONVENTION_INFO_WAVEFRONT_SIZE "
     "CALL_CONVENTION_INFO_WAVEFRONTS_PER_COMPUTE_UNIT MACHINE_MODELS:bool[2] PROFILES:bool[2] "
     "DEFAULT_FLOAT_ROUNDING_MODES:bool[3] BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES:bool[3] FAST_F16_OPERATION:bool "
     "WORKGROUP_MAX_DIM=12:u16[3] WORKGROUP_MAX_SIZE GRID_MAX_DIM:u32[3] GRID_MAX_SIZE=16:u64 FBARRIER_MAX_SIZE"},
    {"wavefront_info", "HSA_WAVEFRONT_INFO_ SIZE"},
    {"executable_info",
     "HSA_EXECUTABLE_INFO_ PROFILE=1:profile STATE:executable_state DEFAULT_FLOAT_ROUNDING_MODE:rounding"},
    {"symbol_info",
     "HSA_EXECUTABLE_SYMBOL_INFO_ TYPE:symbol_kind NAME_LENGTH NAME:char[0] MODULE_NAME_LENGTH MODULE_NAME:char[0] "
     "LINKAGE VARIABLE_ALLOCATION VARIABLE_SEGMENT VARIABLE_ALIGNMENT VARIABLE_SIZE VARIABLE_IS_CONST:bool "
     "KERNEL_KERNARG_SEGMENT_SIZE KERNEL_KERNARG_SEGMENT_ALIGNMENT KERNEL_GROUP_SEGMENT_SIZE "
     "KERNEL_PRIVATE_SEGMENT_SIZE KERNEL_DYNAMIC_CALLSTACK:bool IS_DEFINITION=17:bool AGENT=20:agent "
     "VARIABLE_ADDRESS:addr KERNEL_OBJECT:addr + INDIRECT_FUNCTION_OBJECT:addr INDIRECT_FUNCTION_CALL_CONVENTION=16 "
     "KERNEL_CALL_CONVENTION=18 HSA_CODE_SYMBOL_INFO_ KERNEL_WAVEFRONT_SIZE"},
    {"code_object_info",
     "HSA_CODE_OBJECT_INFO_ VERSION:char[64] TYPE ISA:isa MACHINE_MODEL PROFILE:profile "
     "DEFAULT_FLOAT_ROUNDING_MODE:rounding"},
    {"queue_info",
     "HSA_AMD_QUEUE_INFO_ + AGENT:agent DOORBELL_ID:u64 HSA_QUEUE_INFO_ USE_COUNT HW_ID HSA_AMD_QUEUE_INFO_ "
     "PREFETCH_METADATA_DISPATCH_PKT_VERSION_MAJOR:byte PREFETCH_METADATA_DISPATCH_PKT_VERSION_MINOR:byte "
     "PREFETCH_METADATA_BARRIER_PKT_VERSION_MAJOR:byte PREFETCH_METADATA_BARRIER_PKT_VERSION_MINOR:byte "
     "PREFETCH_METADATA_RING_BUFFER:ptr PROPERTIES:byte[8] VM_FAULT_STATUS:bool VM_FAULT_ADDRESS:addr VM_FAULT_REASON "
     "ENGINE_TYPE SDMA_ENGINE_ID READ_POINTER:ptr WRITE_POINTER:ptr"},
    {"program_info", "HSA_EXT_PROGRAM_INFO_ MACHINE_MODEL PROFILE:profile DEFAULT_FLOAT_ROUNDING_MODE:rounding"},
};

std::vector<Enumerator> parse_enumerators(std::string_view text) {
  std::vector<Enumerator> enumerators;
  Enumerator next;
  for (const std::string_view word : split(text, " ")) {
    if (word == "+") {
      next.recent = true;
    } else if (word.ends_with('_')) {
      next.prefix = word;
    } else {
      Enumerator& enumerator = enumerators.emplace_back(next);
      const std::vector<std::string_view> parts = split(word, "=:[]");
      auto part = parts.begin();
      const auto number = [&] { return std::stoul(std::string(*part++), nullptr, 0); };
      enumerator.name = *part++;
      if (word.find('=') != word.npos) enumerator.value = number();
      if (part != parts.end()) enumerator.type = *part++;
      if (part != parts.end()) enumerator.count = number();
      next.value = enumerator.value + 1;
    }
  }
  return enumerators;
}

std::map<std::string_view, ValueType> make_value_types() {
  using enum ValueKind;
  std::map<std::string_view, ValueType> types;
  const auto add = [&](ValueKind kind, uint32_t size, std::string_view names) {
    for (const std::string_view name : split(names, " ")) types[name] = {name, kind, size};
  };
  add(nothing, 0, "void");
  add(unsigned_integer, 1, "byte bool");
  add(unsigned_integer, 2, "u16");
  add(unsigned_integer, 4, "u32");
  add(unsigned_integer, 8, "u64");
  add(unsigned_integer, 16, "pair");
  add(signed_integer, 4, "i32");
  add(signed_integer, 8, "i64");
  add(handle, 8, "agent pool signal queue executable symbol isa image vmem");
  add(opaque, 8, "ptr object");
  // Descriptors, whose fields capture/calls/descriptors.h has.
  add(opaque, 64, "signal_desc");
  add(opaque, 96, "queue_desc");
  add(opaque, 128, "copy_op");
  add(callback, 8, "callback");
  add(address, 8, "addr");
  add(string, 8, "str");
  add(text, 8, "text");
  add(character, 1, "char");
  add(bits, 4, "bits");
  add(info, 0, "info");
  for (const auto& [name, words] : kEnumerations) types[name] = {name, enumeration, 4, parse_enumerators(words)};
  return types;
}

}  // namespace

const Enumerator* ValueType::find(uint32_t value) const {
  const auto found = std::ranges::find(enumerators, value, &Enumerator::value);
  return found == enumerators.end() ? nullptr : &*found;
}

const std::map<std::string_view, ValueType>& all_value_types() {
  static const auto& types = *new auto(make_value_types());
  return types;
}

const ValueType& value_type(std::string_view name) { return all_value_types().at(name); }

}  // namespace hsarr
