#pragma once

#include <hsa/hsa.h>

#include "emulator/queues/queue.h"

namespace hsarr::emulator {

// Call these before a dispatch runs and after it, if Settings::probes asks for receipts.
Receipt open_receipt(const Gpu& gpu, const hsa_kernel_dispatch_packet_t& packet);
void report_receipt(const Gpu& gpu, Receipt receipt);

}  // namespace hsarr::emulator
