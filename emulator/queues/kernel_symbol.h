#pragma once

#include "emulator/queues/page_table.h"
#include "emulator/report.h"

namespace hsarr::emulator {

// Adds to `work` what GPU memory says of its kernel_object: the entry point and, if it lies in a loaded code object,
// the name and the load base.
Work with_kernel_symbol(Work work, const PageTable& memory);

}  // namespace hsarr::emulator
