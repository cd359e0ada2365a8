// Compiles one file with NVRTC. Usage: nvrtc-compile LIBNVRTC SOURCE [OPTION...]
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

template <class... Arguments> static int call(void *library, const char *name, Arguments... arguments) {
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name))(arguments...);
}

int main(int count, char **words) {
  void *library = count < 3 ? nullptr : dlopen(words[1], RTLD_NOW);
  FILE *file = library == nullptr ? nullptr : fopen(words[2], "r");
  char *source = nullptr;
  size_t size = 0;
  if (file == nullptr) {
    fputs("cannot load NVRTC or read the source\n", stderr);
    return 127;
  }
  const char *text = getdelim(&source, &size, '\0', file) < 0 ? "" : source;
  fclose(file);
  void *program = nullptr;
  call(library, "nvrtcCreateProgram", &program, text, words[2], 0, nullptr, nullptr);
  const int result = call(library, "nvrtcCompileProgram", program, count - 3, words + 3);
  call(library, "nvrtcGetProgramLogSize", program, &size);
  char *log = static_cast<char *>(calloc(size + 1, 1));
  call(library, "nvrtcGetProgramLog", program, log);
  fputs(log, stderr);
  free(log);
  free(source);
  return result == 0 ? 0 : 4;
}
