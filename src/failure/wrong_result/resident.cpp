// Runs programs that were built as shared libraries, one after the other, in one CUDA context. For each path on its
// input it calls `main` there, sends what that prints to the path with `.output` added, and answers with the status.
// It ends when a program crashes, exits, takes too long, or leaves the context unusable.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <iostream>
#include <string>

namespace {

constexpr unsigned kSeconds = 4;
constexpr rlim_t kMostOutput = 16 << 20;

template <class... Arguments> int call(void *library, const char *name, Arguments... arguments) {
  auto function = reinterpret_cast<int (*)(Arguments...)>(library ? dlsym(library, name) : nullptr);
  if (!function) _exit(1);
  return function(arguments...);
}

} // namespace

int main() {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  void *context = nullptr;
  if (call(driver, "cuInit", 0U) || call(driver, "cuDevicePrimaryCtxRetain", &context, 0) ||
      call(driver, "cuCtxSetCurrent", context))
    return 1;
  const rlimit output{kMostOutput, kMostOutput}, cores{0, 0};
  setrlimit(RLIMIT_FSIZE, &output);
  setrlimit(RLIMIT_CORE, &cores);
  const int answers = dup(STDOUT_FILENO);
  for (std::string path; std::getline(std::cin, path);) {
    const int file = open((path + ".output").c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    dup2(file, STDOUT_FILENO);
    dup2(file, STDERR_FILENO);
    close(file);
    alarm(kSeconds);
    char *arguments[] = {path.data(), nullptr};
    // The CUDA runtime in it cannot be unloaded safely, so the library stays.
    const int status = call(dlopen(path.c_str(), RTLD_NOW), "main", 1, &arguments[0]);
    if (call(driver, "cuCtxSynchronize")) _exit(1);
    std::fflush(nullptr);
    alarm(0);
    dprintf(answers, "%d\n", status & 0xff);
  }
  _exit(0);
}
