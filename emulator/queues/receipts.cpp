#include "emulator/queues/receipts.h"

#include "emulator/queues/reporter.h"

namespace hsarr::emulator {
namespace {

const Probe& probe_for(const Gpu& gpu, uint64_t correlation) {
  static const Probe none;
  const auto found = gpu.settings.probes->find(correlation);
  return found == gpu.settings.probes->end() ? none : found->second;
}

uint64_t fingerprint_in(const PageTable& memory, Probe::Span span) {
  std::vector<std::byte> bytes(span.size);
  try {
    memory.read(span.address, bytes);
  } catch (const PageFault&) {
    return 0;
  }
  return fingerprint_of(bytes.data(), bytes.size());
}

std::vector<uint64_t> fingerprints_in(const PageTable& memory, const Probe& probe) {
  std::vector<uint64_t> fingerprints;
  fingerprints.reserve(probe.memory.size());
  for (const Probe::Span span : probe.memory) fingerprints.push_back(fingerprint_in(memory, span));
  return fingerprints;
}

}  // namespace

Receipt open_receipt(const Gpu& gpu, const hsa_kernel_dispatch_packet_t& packet) {
  const Probe& probe = probe_for(gpu, packet.reserved2);
  return {packet.reserved2, fingerprint_of(packet), fingerprint_in(gpu.memory, probe.arguments),
          fingerprints_in(gpu.memory, probe)};
}

void report_receipt(const Gpu& gpu, Receipt receipt) {
  receipt.after = fingerprints_in(gpu.memory, probe_for(gpu, receipt.correlation));
  gpu.reporter.report(receipt);
}

}  // namespace hsarr::emulator
