// Cap'n Proto is linked in statically, so that it cannot clash with a program's own. But Debian builds its error
// reporting with a kind of thread-local storage that only an executable may have. These definitions keep the linker
// from taking that part, and turn a failed assertion into an ordinary exception, which ends the recording.

#include <kj/debug.h>

#include <cerrno>
#include <exception>
#include <stdexcept>

namespace kj {

Exception::~Exception() noexcept = default;

ExceptionCallback& getExceptionCallback() { throw std::runtime_error("Cap'n Proto failed"); }
String getStackTrace() { return {}; }
void throwFatalException(Exception&&, uint) { throw std::runtime_error("Cap'n Proto failed"); }
UnwindDetector::UnwindDetector() : uncaughtCount(std::uncaught_exceptions()) {}
bool UnwindDetector::isUnwinding() const { return std::uncaught_exceptions() > static_cast<int>(uncaughtCount); }

namespace _ {

LogSeverity Debug::minSeverity = LogSeverity::FATAL;

void Debug::Fault::init(const char*, int, Exception::Type, const char*, const char*, ArrayPtr<String>) { fatal(); }
void Debug::Fault::init(const char*, int, int, const char*, const char*, ArrayPtr<String>) { fatal(); }
void Debug::logInternal(const char*, int, LogSeverity, const char*, ArrayPtr<String>) {}
int Debug::getOsErrorNumber(bool) { return errno == EINTR ? -1 : errno; }
void Debug::Fault::fatal() { throw std::runtime_error("Cap'n Proto failed"); }
Debug::Fault::~Fault() noexcept(false) {}  // NOLINT(modernize-use-equals-default)

Maybe<Exception> runCatchingExceptions(Runnable& runnable) {
  runnable.run();
  return nullptr;
}

}  // namespace _
}  // namespace kj
