#pragma once

// A kernel that is given a pointer to host memory may store it, and any later kernel may then use that memory. So what
// has been lent to a kernel is compared at every launch. That is dear if it is large, and few kernels keep a pointer.
// So once the comparisons have cost as much as a search would, the memory that kernels could write is searched. What no
// word of it points to is lent no more, and a kernel that has twice kept nothing is taken to keep nothing.

#include "capture/memory/host_memory.h"
#include "capture/memory/vram_reader.h"
#include "hsa/code_object.h"

namespace hsarr::capture {

class Loans {
 public:
  Loans(Allocations& allocations, HostMemory& host, Work& work, VramReader& vram)
      : allocations_(allocations), host_(host), work_(work), vram_(vram) {}

  void lend(Allocation& allocation, const Kernel* kernel, uint64_t operation);
  void end_if_costly();  // Call before lending to a kernel that has not joined Work.

 private:
  struct Borrower {
    std::set<uint64_t> buffers;  // Lent to it since the last search.
    unsigned clean_searches = 0;
    bool has_kept = false;
  };

  std::vector<Allocation*> lent_to_finished_kernels();
  std::vector<Range> vram_used_since(uint64_t kernel);
  bool search(const std::vector<Range>& vram);
  void judge_borrowers();

  Allocations& allocations_;
  HostMemory& host_;
  Work& work_;
  VramReader& vram_;
  std::unordered_map<std::string, Borrower> borrowers_;  // By the kernel's symbol.
  uint64_t compared_at_search_ = 0;
  uint64_t compared_at_estimate_ = 0;
};

}  // namespace hsarr::capture
