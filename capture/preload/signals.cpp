// Keeps capture's SIGSEGV handler in front of the program's, and SIGSEGV unblocked: a fault with it blocked is fatal.

#include <ucontext.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "capture/preload/next.h"

namespace hsarr::preload {
namespace {

struct sigaction program_action;

// The process whose handler `program_action` is. A child has handlers of its own, though after vfork it shares this
// memory; and it has no VRAM to guard, so its calls go straight on.
pid_t owner;

void pass_to_program(siginfo_t* info, void* context) {
  const struct sigaction action = program_action;
  const bool sent = info->si_code <= 0;
  if (action.sa_handler == SIG_IGN && sent) return;
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
    // The faulting instruction runs again, and this time the process dies of it.
    const struct sigaction fatal{};
    HSARR_NEXT(sigaction)(SIGSEGV, &fatal, nullptr);
    if (sent) raise(SIGSEGV);
    return;
  }
  if (const struct sigaction reset{}; (action.sa_flags & SA_RESETHAND) != 0) sigaction(SIGSEGV, &reset, nullptr);
  pthread_sigmask(SIG_BLOCK, &action.sa_mask, nullptr);
  if ((action.sa_flags & SA_SIGINFO) != 0) {
    action.sa_sigaction(SIGSEGV, info, context);
  } else {
    action.sa_handler(SIGSEGV);
  }
}

void on_segv(int, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  const bool is_write = (static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_ERR] & 2) != 0;
  const bool handled =
      info->si_code > 0 && installed_guard.load()->handle_fault(reinterpret_cast<uint64_t>(info->si_addr), is_write);
  errno = saved_errno;
  if (!handled) pass_to_program(info, context);
}

void install_own_handler() {
  struct sigaction own{};
  own.sa_sigaction = on_segv;
  own.sa_flags = SA_SIGINFO | SA_NODEFER | (program_action.sa_flags & (SA_ONSTACK | SA_RESTART));
  HSARR_NEXT(sigaction)(SIGSEGV, &own, nullptr);
}

const sigset_t* without_segv(int how, const sigset_t* set, sigset_t& storage) {
  if (!set || how == SIG_UNBLOCK) return set;
  storage = *set;
  sigdelset(&storage, SIGSEGV);
  return &storage;
}

// A mask is inherited, and posix_spawn sets one with no call that passes through here.
__attribute__((constructor)) void unblock_segv() {
  sigset_t segv;
  sigemptyset(&segv);
  sigaddset(&segv, SIGSEGV);
  pthread_sigmask(SIG_UNBLOCK, &segv, nullptr);
}

}  // namespace

HSARR_EXPORT void hsarr_install_guard(const Guard* guard) {
  struct sigaction current{};
  sigaction(SIGSEGV, nullptr, &current);
  program_action = current;
  owner = getpid();
  installed_guard = guard;
  install_own_handler();
}

}  // namespace hsarr::preload

using namespace hsarr::preload;

HSARR_EXPORT int sigaction(int number, const struct sigaction* action, struct sigaction* previous) noexcept {
  if (number != SIGSEGV || !installed_guard) return HSARR_NEXT(sigaction)(number, action, previous);
  struct sigaction before = program_action;
  if (getpid() != owner) {
    struct sigaction own{};
    if (HSARR_NEXT(sigaction)(number, action, &own) != 0) return -1;
    if (own.sa_sigaction != on_segv) before = own;
  } else if (action) {
    program_action = *action;
    install_own_handler();
  }
  if (previous) *previous = before;
  return 0;
}

HSARR_EXPORT sighandler_t signal(int number, sighandler_t handler) noexcept {
  if (number != SIGSEGV || !installed_guard) return HSARR_NEXT(signal)(number, handler);
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(number, &action, &action);
  return action.sa_handler;
}

HSARR_EXPORT int pthread_sigmask(int how, const sigset_t* set, sigset_t* previous) noexcept {
  sigset_t storage;
  return HSARR_NEXT(pthread_sigmask)(how, without_segv(how, set, storage), previous);
}

HSARR_EXPORT int sigprocmask(int how, const sigset_t* set, sigset_t* previous) noexcept {
  sigset_t storage;
  return HSARR_NEXT(sigprocmask)(how, without_segv(how, set, storage), previous);
}
