#pragma once

// Calls into a runtime that is not linked in.

#include <hsa/hsa_ext_amd.h>

#include <stdexcept>
#include <vector>

#define ROCR_CALL(function, ...) reinterpret_cast<decltype(&(function))>(find_in_runtime(#function))(__VA_ARGS__)
// Throws Error if the call fails.
#define ROCR_CHECK(function, ...) check_status(#function, ROCR_CALL(function, __VA_ARGS__))

namespace hsarr::self_test {

// There is no ROCr, or it sees no GPU. Another ROCr may do.
struct RuntimeLacking : std::runtime_error {
  using std::runtime_error::runtime_error;
};

void* find_in_runtime(const char* name);  // Throws RuntimeLacking.
void check_status(const char* function, hsa_status_t status);

// For the runtime's functions that iterate, with a std::vector<Item> as their data.
template <typename Item>
hsa_status_t collect(Item item, void* items) {
  static_cast<std::vector<Item>*>(items)->push_back(item);
  return HSA_STATUS_SUCCESS;
}

template <typename Value>
Value agent_info(hsa_agent_t agent, unsigned attribute) {
  Value value{};
  ROCR_CHECK(hsa_agent_get_info, agent, static_cast<hsa_agent_info_t>(attribute), &value);
  return value;
}

}  // namespace hsarr::self_test
