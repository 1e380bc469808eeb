// Runs each kernel of an OpenCL file once, in 2 workgroups of 128, and prints its name. Its arguments are 256 numbers
// that count up, 256 that nothing wrote, and 256 zeros, which are read back.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <array>
#include <cstdio>
#include <fstream>
#include <numeric>
#include <sstream>
#include <vector>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  std::ostringstream file;
  file << std::ifstream(argv[1]).rdbuf();
  const std::string text = file.str();
  const char* start = text.c_str();

  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  clGetPlatformIDs(1, &platform, nullptr);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, nullptr);
  cl_program program = clCreateProgramWithSource(context, 1, &start, nullptr, nullptr);
  std::array<cl_kernel, 64> kernels{};
  cl_uint count = 0;
  if (clBuildProgram(program, 1, &device, "", nullptr, nullptr) != CL_SUCCESS) return 1;
  clCreateKernelsInProgram(program, kernels.size(), kernels.data(), &count);

  constexpr size_t kThreads = 256, kWorkgroup = 128, kBytes = kThreads * sizeof(int);
  for (cl_uint i = 0; i < count; ++i) {
    std::vector<int> numbers(kThreads), zeros(kThreads);
    std::iota(numbers.begin(), numbers.end(), 0);
    std::array<cl_mem, 3> buffers{};
    for (cl_uint argument = 0; argument < buffers.size(); ++argument) {
      buffers.at(argument) = clCreateBuffer(context, CL_MEM_READ_WRITE, kBytes, nullptr, nullptr);
      clSetKernelArg(kernels.at(i), argument, sizeof(cl_mem), static_cast<void*>(&buffers.at(argument)));
    }
    clEnqueueWriteBuffer(queue, buffers[0], CL_TRUE, 0, kBytes, numbers.data(), 0, nullptr, nullptr);
    clEnqueueWriteBuffer(queue, buffers[2], CL_TRUE, 0, kBytes, zeros.data(), 0, nullptr, nullptr);
    if (clEnqueueNDRangeKernel(queue, kernels.at(i), 1, nullptr, &kThreads, &kWorkgroup, 0, nullptr, nullptr) !=
        CL_SUCCESS)
      return 1;
    clEnqueueReadBuffer(queue, buffers[2], CL_TRUE, 0, kBytes, zeros.data(), 0, nullptr, nullptr);
    std::array<char, 64> name{};
    clGetKernelInfo(kernels.at(i), CL_KERNEL_FUNCTION_NAME, name.size(), name.data(), nullptr);
    std::puts(name.data());
  }
}
