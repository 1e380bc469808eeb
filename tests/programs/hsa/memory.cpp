// Every way in which the host changes memory that the GPU then reads, with or without telling the runtime.
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <atomic>
#include <functional>
#include <thread>

#include "tests/programs/hsa/harness.h"

namespace hsarr::programs {
namespace {

// Reads `in` on the GPU, and expects it to hold `values`.
void expect_gpu_sees(Words in, const Values& values, Where where = Where::current()) {
  static const Queue queue;
  const Words out = pinned(in.size());
  queue.run(mix(out, in, 9));
  expect_words(out, mixed(values, 9), where);
}

// VRAM that the CPU may touch. This needs a large BAR.
Words mapped_vram(size_t count = kWords) {
  const Words words = vram(count);
  const hsa_agent_t agents[] = {host().agent, gpu().agent};
  check(hsa_amd_agents_allow_access(2, agents, nullptr, words.data()));
  return words;
}

void rewrite_between_launches(Words words) {
  for (uint32_t round = 0; round < 3; ++round) {
    Values values = pattern(round, words.size());
    expect_gpu_sees(store(words, values), values);
    words[words.size() / 2] = values[words.size() / 2] = round;
    expect_gpu_sees(words, values);
  }
}

SCENARIO(pinned_pools) {
  for (const auto pool : {host().fine, host().coarse, host().kernarg}) rewrite_between_launches(allocate(pool));
}

// The host's second write restores what it wrote first, so comparing with the last saved contents would miss it.
SCENARIO(host_restores_contents) {
  const Queue queue;
  const Words total = pinned(1);
  for (int round = 0; round < 3; ++round) {
    total[0] = 0;
    queue.run(dispatch(kernel("tally"), 64, total.data(), 1));
    expect_words(total, {64});
  }
}

// As with a runtime's staging buffer: a kernel writes it once, so many launches go by that the recorder stops comparing
// it at each, and then the host writes over that kernel's output.
SCENARIO(pinned_reused_after_many_launches) {
  const Queue queue;
  const Words staging = pinned(16 << 20).first(kWords), elsewhere = upload(vram(), pattern(1));
  queue.run(mix(staging, elsewhere, 2));
  for (int i = 0; i < 60; ++i) queue.run(dispatch(kernel("tally"), 1, elsewhere.data(), 1));
  expect_gpu_sees(store(staging, pattern(3)), pattern(3));
}

SCENARIO(bar_stores) {
  rewrite_between_launches(mapped_vram());
  rewrite_between_launches(mapped_vram(3 << 18).last(kWords));
}

// The CPU reads a kernel's result in place and writes beside it, in the same page.
SCENARIO(bar_loads) {
  const Queue queue;
  const Words page = mapped_vram();
  const Words in = page.first(64), out = page.last(64);
  Values values = pattern(1, 64);
  for (uint32_t salt = 0; salt < 3; ++salt) {
    queue.run(mix(out, store(in, values), salt));
    expect_words(out, values = mixed(values, salt));
  }
  expect_gpu_sees(out, values);
}

// Windows grow to megabytes: in a new buffer, in one that holds results, and for reading.
SCENARIO(bar_bulk) {
  constexpr size_t kCount = 1 << 18;
  const Queue queue;
  const Words words = store(mapped_vram(kCount), pattern(1, kCount));
  queue.run(mix(words.last(kWords), words.last(kWords), 2));
  Values expected = pattern(1, kCount);
  store(Words(expected).last(kWords), mixed(Words(expected).last(kWords), 2));
  for (size_t i = 0; i < kCount; i += 512) words[i] = expected[i] = 0;
  queue.run(mix(words.first(kWords), words.first(kWords), 3));
  store(expected, mixed(Words(expected).first(kWords), 3));
  expect_words(words, expected);
}

// The reader and the writer are the operating system, which gets no page fault signal.
SCENARIO(read_into_vram) {
  const Words from = mapped_vram(), to = mapped_vram();
  const size_t size = to.size_bytes();
  iovec sources[] = {{from.data(), 12}, {from.data() + 3, size - 12}};
  iovec targets[] = {{to.data(), 40}, {to.data() + 10, size - 40}};
  const msghdr sent{.msg_iov = sources, .msg_iovlen = 2};
  msghdr received{.msg_iov = targets, .msg_iovlen = 2};
  const int file = memfd_create("words", 0);
  int ends[2];
  REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  const std::pair<std::function<ssize_t()>, std::function<ssize_t()>> ways[] = {
      {[&] { return write(ends[1], from.data(), size); }, [&] { return read(ends[0], to.data(), size); }},
      {[&] { return pwrite(file, from.data(), size, 4); }, [&] { return pread(file, to.data(), size, 4); }},
      {[&] { return send(ends[1], from.data(), size, 0); }, [&] { return recv(ends[0], to.data(), size, 0); }},
      {[&] { return sendto(ends[1], from.data(), size, 0, nullptr, 0); },
       [&] { return recvfrom(ends[0], to.data(), size, 0, nullptr, nullptr); }},
      {[&] { return writev(ends[1], sources, 2); }, [&] { return readv(ends[0], targets, 2); }},
      {[&] { return pwritev(file, sources, 2, 8); }, [&] { return preadv(file, targets, 2, 8); }},
      {[&] { return pwritev2(file, sources, 2, 0, 0); }, [&] { return preadv2(file, targets, 2, 0, 0); }},
      {[&] { return sendmsg(ends[1], &sent, 0); }, [&] { return recvmsg(ends[0], &received, 0); }}};
  uint32_t round = 0;
  for (const auto& [output, input] : ways) {
    const Values values = pattern(++round);
    expect_gpu_sees(store(from, values), values);
    REQUIRE(output() == std::ssize(std::as_bytes(from)));
    REQUIRE(input() == std::ssize(std::as_bytes(to)));
    expect_gpu_sees(to, values);
  }
}

SCENARIO(kernarg_in_vram) {
  const Queue queue;
  const Words kernarg = mapped_vram();
  const Words words = store(pinned(), pattern(1));
  for (const uint32_t salt : {2, 3}) {
    Packet packet = mix(words, words, salt);
    packet.dispatch.kernarg_address = std::memcpy(kernarg.data(), packet.dispatch.kernarg_address, kKernargBytes);
    queue.run(packet);
  }
  expect_words(words, mixed(mixed(pattern(1), 2), 3));
}

// As for a graph: a small pool is written once and launched from many times, and then one argument changes.
SCENARIO(kernarg_pool_in_vram) {
  const Queue queue;
  const Words pool = mapped_vram(), total = pinned(1);
  Packet packet = dispatch(kernel("tally"), 1, total.data(), 1);
  packet.dispatch.kernarg_address = std::memcpy(pool.data(), packet.dispatch.kernarg_address, kKernargBytes);
  for (int i = 0; i < 3; ++i) queue.run(packet);
  std::printf("between launches the pool is %s\n", protection_of(pool.data()).c_str());
  pool[2] = 10;
  pool[100] = 100;
  queue.run(packet);
  expect_words(total, {13});
  expect_gpu_sees(pool.subspan(100, 1), {100});
}

// As HIP does for fill patterns.
SCENARIO(data_in_kernarg_ring) {
  for (uint32_t round = 0; round < 3; ++round) {
    const Words slot(reinterpret_cast<uint32_t*>(next_kernarg()), 64);
    expect_gpu_sees(store(slot, pattern(round, 64)), pattern(round, 64));
  }
}

SCENARIO(locked_unaligned) {
  const Queue queue;
  const Words own = anonymous_pages(3).subspan(1001, kWords + 100);
  for (uint32_t round = 0; round < 3; ++round) {
    store(own, pattern(round, own.size()));  // While nothing is locked.
    const Words seen = lock(own);
    queue.run(mix(seen, seen, 5));
    expect_words(own, mixed(pattern(round, own.size()), 5));
    store(own, pattern(7, own.size()));
    expect_gpu_sees(seen, pattern(7, own.size()));
    check(hsa_amd_memory_unlock(own.data()));
  }
}

// What a kernel writes through one lock shows through the other.
SCENARIO(locked_overlapping) {
  const Words own = store(anonymous_pages(4), pattern(1, 4 * kWords));
  const Words low = lock(own.subspan(100, 2000));
  const Words high = lock(own.subspan(2000, 2000));
  Queue().run(mix(low.last(100), low.first(100), 2));
  const Values shared = mixed(own.subspan(100, 100), 2);
  expect_gpu_sees(high.first(100), shared);
  check(hsa_amd_memory_unlock(&own[100]));
  expect_gpu_sees(high.first(100), shared);
}

SCENARIO(locked_twice) {
  const Words own = anonymous_pages(1);
  lock(own);
  const Words seen = lock(own);
  check(hsa_amd_memory_unlock(own.data()));
  store(own, pattern(1));
  expect_gpu_sees(seen, pattern(1));
}

SCENARIO(svm) {
  const Queue queue;
  const Words words = announce(anonymous_pages(1));
  rewrite_between_launches(words);
  store(words, pattern(1));
  const hsa_signal_t fetched = make_signal();
  check(hsa_amd_svm_prefetch_async(words.data(), words.size_bytes(), gpu().agent, 0, nullptr, fetched));
  queue.submit(barrier({fetched}));
  queue.run(mix(words, words, 2));
  expect_words(words, mixed(pattern(1), 2));
  REQUIRE(munmap(words.data(), words.size_bytes()) == 0);
  mix_and_check(queue, 3);
}

// The recorder goes on comparing pages that have gone.
SCENARIO(svm_freed_unseen) {
  const Words kept = pinned(), freed = announce(anonymous_pages(1));
  expect_gpu_sees(store(freed, pattern(1)), pattern(1));
  REQUIRE(syscall(SYS_munmap, freed.data(), freed.size_bytes()) == 0);
  Queue().run(mix(kept, kept, 1));
}

// The kernel finds the program's own heap in a structure. That faults, unless the GPU has XNACK.
SCENARIO(plain_memory_by_value) {
  const Executable code(gpu().agent, code_object("by_value"));
  Values heap(kWords, 1);
  Queue().run(dispatch(code.kernel("add_one"), kWords, uint32_t{kWords}, heap.data()));
  expect_words(heap, Values(kWords, 2));
}

// Needs XNACK, but gives the kernel only memory that the runtime knows.
SCENARIO(xnack_code) {
  const Executable code(gpu().agent, code_object("by_value_xnack"));
  const Words words = pinned();
  Queue().run(dispatch(code.kernel("add_one"), kWords, uint32_t{kWords}, words.data()));
  expect_words(words, Values(kWords, 1));
}

// A new buffer lies in part of a freed one: freed by munmap, and then in the C library's own way.
SCENARIO(svm_address_reused) {
  for (const bool unseen : {false, true}) {
    const Words freed = announce(anonymous_pages(3));
    rewrite_between_launches(freed.first(kWords));
    void* middle = &freed[kWords];
    REQUIRE((unseen ? syscall(SYS_munmap, freed.data(), freed.size_bytes())
                    : munmap(freed.data(), freed.size_bytes())) == 0);
    REQUIRE(mmap(middle, kPageBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
                 0) == middle);
    rewrite_between_launches(announce(freed.subspan(kWords, kWords)));
  }
}

// A range grows, and then loses its middle, each time with work under way whose results nobody has seen yet.
SCENARIO(svm_reshaped) {
  const Queue queue;
  const Words pages = store(anonymous_pages(5), pattern(1, 5 * kWords));
  const auto page = [&](size_t index) { return pages.subspan(index * kWords, kWords); };
  const Values first(page(0).begin(), page(0).end());
  announce(pages.first(2 * kWords));
  queue.submit(mix(page(1), page(0), 2));
  const hsa_signal_t go = make_signal();
  queue.submit(barrier({go}));
  queue.submit(mix(page(4), page(1), 3));
  announce(pages.last(4 * kWords));
  hsa_signal_store_screlease(go, 0);
  REQUIRE(munmap(page(2).data(), kPageBytes) == 0);
  queue.finish();
  expect_words(page(4), mixed(mixed(first, 2), 3));
  rewrite_between_launches(page(3));
}

// Two blocks side by side in one reservation; then the first block moves, and takes its contents along.
SCENARIO(vmem) {
  constexpr size_t kBlock = 2 << 20, kBlockWords = kBlock / sizeof(uint32_t), kZero = 0;
  constexpr int kPinned = 1;
  const struct {
    hsa_access_permission_t permissions;
    hsa_agent_t agent;
  } access = {HSA_ACCESS_PERMISSION_RW, gpu().agent};
  uint32_t* base = nullptr;
  check(call_newer("hsa_amd_vmem_address_reserve", &base, 3 * kBlock, kZero, kZero));
  const auto slot = [&](size_t index) { return base + index * kBlockWords; };
  const auto map = [&](size_t index, uint64_t block) {
    check(call_newer("hsa_amd_vmem_map", slot(index), kBlock, kZero, block, kZero));
    check(call_newer("hsa_amd_vmem_set_access", slot(index), kBlock, &access, size_t{1}));
  };
  uint64_t blocks[2];
  for (const size_t i : {0, 1}) {
    check(call_newer("hsa_amd_vmem_handle_create", gpu().vram, kBlock, kPinned, kZero, &blocks[i]));
    map(i, blocks[i]);
  }
  const Words astride(slot(1) - 64, 128);
  Queue().run(mix(astride, store(pinned(128), pattern(1, 128)), 2));
  expect_gpu_sees(astride, mixed(pattern(1, 128), 2));
  check(call_newer("hsa_amd_vmem_unmap", slot(0), kBlock));
  map(2, blocks[0]);
  expect_gpu_sees({slot(3) - 64, 64}, mixed(pattern(1, 64), 2));
}

SCENARIO(global_variables) {
  const Queue queue;
  const Words salt(gpu().kernels->variable("salt_variable"), 1);
  const Words words = store(pinned(), pattern(1));
  const Packet mix_with_variable = dispatch(kernel("mix_with_variable"), kWords, words.data(), words.data());
  queue.run(mix_with_variable);
  upload(salt, {40});
  queue.submit(dispatch(kernel("bump_variable"), 1));
  queue.run(mix_with_variable);
  expect_words(download(salt), {41});
  expect_words(words, mixed(mixed(pattern(1), 0xB1A5B1A5), 41));
}

SCENARIO(defined_variable) {
  const Words variable = pinned(1);
  const Words out = pinned(1);
  const Executable external(gpu().agent, code_object("external"), [&](hsa_executable_t executable) {
    check(hsa_executable_agent_global_variable_define(executable, gpu().agent, "host_defined", variable.data()));
  });
  const Queue queue;
  for (const uint32_t value : {11, 12}) {
    variable[0] = value;
    queue.run(dispatch(external.kernel("read_host_defined"), 1, out.data()));
    expect_words(out, {value});
  }
}

// The host fills one half of an allocation while a kernel works on the other.
SCENARIO(double_buffering) {
  constexpr uint32_t kRounds = 20;
  const Queue queue;
  const Words both = pinned(kWords);  // One page.
  const hsa_signal_t done[] = {make_signal(0), make_signal(0)};
  for (uint32_t round = 0; round < kRounds + 2; ++round) {
    const Words half = both.subspan(round % 2 * kWords / 2, kWords / 2);
    wait(done[round % 2]);
    if (round >= 2) expect_words(half, mixed(pattern(round - 2, half.size()), round - 2));
    if (round >= kRounds) continue;
    store(half, pattern(round, half.size()));
    hsa_signal_silent_store_relaxed(done[round % 2], 1);
    queue.submit(mix(half, half, round), done[round % 2]);
  }
}

// No kernel argument points to the buffers: the end of a table does, small or large, pinned or in VRAM.
SCENARIO(pointers_in_memory) {
  const Queue queue;
  for (const Words whole : {pinned(4), vram(4), pinned(), vram()}) {
    const Words in = pinned(), out = pinned(), table = whole.last(4);
    const uint32_t* pointers[] = {out.data(), in.data()};
    Values contents(whole.size());
    std::memcpy(&contents[whole.size() - table.size()], static_cast<const void*>(pointers), sizeof pointers);
    upload(whole, contents);
    for (uint32_t round = 0; round < 2; ++round) {
      store(in, pattern(round));
      queue.run(dispatch(kernel("mix_indirect"), kWords, table.data(), 4));
      expect_words(out, mixed(pattern(round), 4));
    }
  }
}

// A kernel fills the table. An argument other than 0 disguises the pointers, so that no kernel argument looks like one.
SCENARIO(pointers_stored_by_kernel) {
  const uint64_t key = number_argument(0) << 48;
  const Queue queue;
  const Words in = pinned(), out = pinned(), table = vram(4);
  queue.submit(dispatch(kernel("store_pointer"), 1, &table[0], reinterpret_cast<uint64_t>(out.data()) ^ key, key));
  queue.run(dispatch(kernel("store_pointer"), 1, &table[2], reinterpret_cast<uint64_t>(in.data()) ^ key, key));
  for (uint32_t round = 0; round < 3; ++round) {
    store(in, pattern(round));
    queue.run(dispatch(kernel("mix_indirect"), kWords, table.data(), 4));
    expect_words(out, mixed(pattern(round), 4));
  }
}

// Addresses come back with other sizes and in other pools, holding the same contents as before.
SCENARIO(recycled_allocations) {
  const Queue queue;
  for (uint32_t round = 0; round < 12; ++round) {
    const size_t count = size_t{64} << (round % 4 * 5);
    const Words block = allocate(round % 3 ? gpu().vram : host().fine, count);
    const Words words = upload(block.last(64), pattern(1, 64));
    queue.run(mix(words, words, round));
    expect_words(download(words), mixed(pattern(1, 64), round));
    check(hsa_amd_memory_pool_free(block.data()));
  }
}

// A plain store, with no HSA call after it, releases a running kernel; the host then spins on the answer.
SCENARIO(flags_in_pinned_memory) {
  const Queue queue;
  const Words flags = store(pinned(2), {0, 0});
  const Words words = pinned(), results = pinned();
  queue.submit(dispatch(kernel("await_word"), 1, &flags[0], 1));
  queue.submit(mix(results, words, 2));
  queue.submit(dispatch(kernel("publish_word"), 1, &flags[1], 1));
  store(words, pattern(1));
  std::atomic_ref(flags[0]).store(1);
  while (std::atomic_ref(flags[1]) != 1) std::this_thread::yield();
  expect_words(results, mixed(pattern(1), 2));
  queue.finish();
}

}  // namespace
}  // namespace hsarr::programs
