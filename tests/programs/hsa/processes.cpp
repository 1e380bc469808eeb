// What a process may do that a recorder inside it has to survive.
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/hsa/harness.h"

namespace hsarr::programs {
namespace {

// The child runs the exit handlers, as a careless one does.
SCENARIO(fork) {
  const Queue queue;
  mix_and_check(queue, 1);
  in_child([] { std::exit(0); });
  mix_and_check(queue, 2);
}

SCENARIO(fork_before_init) {
  for (const uint32_t salt : {1, 2}) in_child([&] { mix_and_check(Queue(), salt); });
  mix_and_check(Queue(), 3);
}

SCENARIO(fork_and_exec) {
  const Queue queue;
  mix_and_check(queue, 1);
  in_child([] { exec_scenario({"dispatch"}); });
  mix_and_check(queue, 2);
}

// The second image has the same process id.
SCENARIO(exec) {
  mix_and_check(Queue(), number_argument(1));
  if (number_argument(1) == 1) exec_scenario({"exec", "2"});
}

SCENARIO(restart_runtime) {
  for (int round = 0; round < 2; ++round) {
    check(hsa_init());
    hsa_signal_t signal;
    check(hsa_signal_create(round, 0, nullptr, &signal));
    check(hsa_signal_destroy(signal));
    check(hsa_shut_down());
  }
  mix_and_check(Queue(), 1);
}

// As daemons do.
SCENARIO(changes_directory_and_environment) {
  const Queue queue;
  mix_and_check(queue, 1);
  REQUIRE(chdir("/") == 0 && clearenv() == 0);
  mix_and_check(queue, 2);
}

// CPU stores to VRAM, which a recorder may track by page faults. This needs a large BAR.
void store_to_vram_and_check() {
  static const Queue queue;
  static const Words words = vram();
  static uint32_t round;
  const hsa_agent_t agents[] = {host().agent, gpu().agent};
  check(hsa_amd_agents_allow_access(2, agents, nullptr, words.data()));
  ++round;
  queue.run(mix(words, store(words, pattern(round)), round));
  expect_words(download(words), mixed(pattern(round), round));
}

// Like a garbage collector's, the handler expects faults on its own page and on no other.
Words guarded_page;
volatile sig_atomic_t own_faults;

void on_own_fault(int, siginfo_t* fault, void*) {
  REQUIRE(fault->si_addr == guarded_page.data());
  own_faults = own_faults + 1;
  mprotect(guarded_page.data(), kPageBytes, PROT_READ | PROT_WRITE);
}

void install_own_handler() {
  guarded_page = anonymous_pages(1);
  struct sigaction action = {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = on_own_fault;
  REQUIRE(sigaction(SIGSEGV, &action, nullptr) == 0);
}

void fault_between_stores() {
  for (int round = 1; round <= 2; ++round) {
    store_to_vram_and_check();
    REQUIRE(mprotect(guarded_page.data(), kPageBytes, PROT_NONE) == 0);
    *static_cast<volatile uint32_t*>(guarded_page.data()) = 1;
    REQUIRE(own_faults == round);
  }
}

SCENARIO(segv_handler_before_init) {
  install_own_handler();
  fault_between_stores();
}

SCENARIO(segv_handler_after_init) {
  store_to_vram_and_check();
  install_own_handler();
  fault_between_stores();
}

void await_child(pid_t child) {
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

// As Python's subprocess does in a child, before it executes another program. Returns an exit status.
int reset_handler(void*) {
  struct sigaction none = {}, inherited = {}, now = {};
  sigaction(SIGSEGV, &none, &inherited);
  sigaction(SIGSEGV, nullptr, &now);
  return inherited.sa_sigaction == on_own_fault && now.sa_handler == SIG_DFL ? 0 : 1;
}

SCENARIO(children_reset_handlers) {
  store_to_vram_and_check();
  install_own_handler();
  const pid_t child = vfork();  // NOLINT(bugprone-unsafe-functions): it is what is tested.
  if (child == 0) _exit(reset_handler(nullptr));
  await_child(child);
  const Words stack = anonymous_pages(16);
  for (const int flags : {CLONE_VM | CLONE_VFORK, 0}) {
    await_child(clone(reset_handler, stack.data() + stack.size(), flags | SIGCHLD, nullptr));
  }
  in_child([] { REQUIRE(reset_handler(nullptr) == 0); });
  fault_between_stores();
}

// No fork handler runs in the child, which does what a recorder listens for.
SCENARIO(bare_fork) {
  const Queue queue;
  const Words words = announce(anonymous_pages(1));
  const hsa_signal_t done = queue.submit(mix(words, words, 1), make_signal());
  const auto child = static_cast<pid_t>(syscall(SYS_fork));
  if (child == 0) _exit(sched_yield() + munmap(words.data(), words.size_bytes()));
  await_child(child);
  wait(done);
  expect_words(words, mixed(Values(kWords), 1));
}

// The emulator sets masks of its own, which would hide it if the recorder had not unblocked the signal.
SCENARIO(may_fault_from_the_start) {
  sigset_t blocked;
  REQUIRE(pthread_sigmask(SIG_BLOCK, nullptr, &blocked) == 0);
  REQUIRE(sigismember(&blocked, SIGTERM) && !sigismember(&blocked, SIGSEGV));
  store_to_vram_and_check();
}

SCENARIO(spawned_with_signals_blocked) {
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  std::string name = "may_fault_from_the_start";
  char* argv[] = {name.data(), name.data(), nullptr};
  pid_t child = 0;
  REQUIRE(posix_spawn(&child, "/proc/self/exe", nullptr, &attributes, argv, environ) == 0);
  await_child(child);
}

SCENARIO(segv_after_stores) {
  store_to_vram_and_check();
  std::puts("stores done");
  const Words page = anonymous_pages(1);
  REQUIRE(mprotect(page.data(), kPageBytes, PROT_NONE) == 0);
  *static_cast<volatile uint32_t*>(page.data()) = 1;
}

// The parent becomes gdb once its child is at work. The child goes on when a recorder has noticed.
SCENARIO(debugger_attaches) {
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  if (const pid_t child = fork(); child != 0) {
    char byte;
    REQUIRE(read(ends[0], &byte, 1) == 1);
    execlp("gdb", "gdb", "-nx", "-batch", "-iex", "set auto-solib-add off", "-p", std::to_string(child).c_str(), "-ex",
           "continue", nullptr);
    REQUIRE(!"gdb starts");
  }
  prctl(PR_SET_PTRACER, getppid());
  store_to_vram_and_check();
  const Words watched = vram();
  REQUIRE(write(ends[1], "", 1) == 1);
  while (protection_of(watched.data()) != "rw-") usleep(10'000);
  store_to_vram_and_check();
  store_to_vram_and_check();
}

// A fault in such a thread kills the process, whatever the handler.
SCENARIO(signals_blocked) {
  store_to_vram_and_check();
  in_threads(1, [](unsigned) {
    sigset_t all;
    sigfillset(&all);
    REQUIRE(pthread_sigmask(SIG_SETMASK, &all, nullptr) == 0);
    store_to_vram_and_check();
    store_to_vram_and_check();
  });
}

// Shares VRAM with a second process, which changes it.
SCENARIO(ipc_memory) {
  const Queue queue;
  const Words words = upload(vram(), pattern(1));
  queue.run(mix(words, words, 2));
  expect_words(download(words), mixed(pattern(1), 2));
  hsa_amd_ipc_memory_t handle;
  check(hsa_amd_ipc_memory_create(words.data(), words.size_bytes(), &handle));
  std::vector<std::string> peer = {"ipc_peer"};
  for (const uint32_t word : handle.handle) peer.push_back(std::to_string(word));
  in_child([&] { exec_scenario(peer); });
  expect_words(download(words), mixed(mixed(pattern(1), 2), 3));
}

SCENARIO(ipc_peer) {
  hsa_amd_ipc_memory_t handle;
  for (size_t i = 0; i < std::size(handle.handle); ++i) handle.handle[i] = std::stoul(arguments.at(i + 1));
  void* memory;
  check(hsa_amd_ipc_memory_attach(&handle, kPageBytes, 1, &gpu().agent, &memory));
  const Words words(static_cast<uint32_t*>(memory), kWords);
  Queue().run(mix(words, words, 3));
  expect_words(download(words), mixed(mixed(pattern(1), 2), 3));
  check(hsa_amd_ipc_memory_detach(memory));
}

// Exports VRAM as a file descriptor, as to a graphics API, and maps that back in.
SCENARIO(dmabuf) {
  const Words words = upload(vram(), pattern(1));
  int descriptor = -1;
  uint64_t offset = 0;
  check(call_newer("hsa_amd_portable_export_dmabuf", words.data(), words.size_bytes(), &descriptor, &offset));
  hsa_agent_t agent = gpu().agent;
  size_t size;
  void* memory;
  check(hsa_amd_interop_map_buffer(1, &agent, descriptor, 0, &size, &memory, nullptr, nullptr));
  const Words out = pinned();
  Queue().run(mix(out, {reinterpret_cast<uint32_t*>(static_cast<char*>(memory) + offset), kWords}, 2));
  expect_words(out, mixed(pattern(1), 2));
  check(hsa_amd_interop_unmap_buffer(memory));
  check(call_newer("hsa_amd_portable_close_dmabuf", descriptor));
}

}  // namespace
}  // namespace hsarr::programs
