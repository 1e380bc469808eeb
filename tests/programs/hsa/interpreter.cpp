// interpreter ROCR SCENARIO: plays Python to framework.cpp's PyTorch. It is not linked to the runtime: it loads the
// copy at the path ROCR privately, and then the module that uses it.
#include <dlfcn.h>

#include <cstdio>
#include <filesystem>

int main(int argc, char** argv) {
  const auto module = std::filesystem::read_symlink("/proc/self/exe").replace_filename("libframework.so");
  void* framework = argc > 1 && dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) ? dlopen(module.c_str(), RTLD_NOW) : nullptr;
  if (!framework) {
    std::fprintf(stderr, "%s\n", argc > 1 ? dlerror() : "Usage: interpreter ROCR SCENARIO");
    return 2;
  }
  return reinterpret_cast<int (*)(int, char**)>(dlsym(framework, "run_framework"))(argc - 1, argv + 1);
}
