#pragma once

// HIP makes small uploads with memcpy, straight into VRAM. A fault shows only the page, and comparing shows only the
// bytes that changed. To tell uploaded zeros from bytes that nothing wrote, the recorder needs the length of the copy.

#include "base/range.h"

namespace hsarr::capture {

// Redirects the memcpy calls of HIP and of AMD's OpenCL, and no others.
void watch_hip_copies(void (*on_copy_to_vram)(Range));

// For the handler of a fault in this buffer of VRAM. True if the thread is in such a copy, which will then be told of.
bool claim_fault_for_copy(Range buffer);

}  // namespace hsarr::capture
