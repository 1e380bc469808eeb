// opencl_bench SOURCE: times the portable kernels on the first OpenCL device, and prints each one's seconds of
// processor time as one JSON object. Each figure is the best of several runs, and the results must be the host's.

#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <fmt/format.h>

#include <cmath>

#include "tests/bench/kernel_cases.h"
#include "tests/support/files.h"

namespace hsarr::test {
namespace {

constexpr int kOpenClRepeats = 9;

void require(cl_int status) {
  if (status != CL_SUCCESS) throw std::runtime_error(fmt::format("OpenCL gives the error {}", status));
}

double best_seconds(const KernelCase& item, cl_context context, cl_command_queue queue, cl_program program) {
  Words input = item.input(), output(item.outputs), expected(item.outputs);
  cl_kernel kernel = clCreateKernel(program, item.kernel.c_str(), nullptr);
  // A device that is the CPU works in these very bytes.
  for (cl_uint position = 0; const std::span words : {output.all(), input.all()}) {
    cl_mem buffer = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, words.size_bytes(), words.data(), nullptr);
    require(clSetKernelArg(kernel, position++, sizeof(cl_mem), static_cast<const void*>(&buffer)));
  }
  require(clSetKernelArg(kernel, 2, sizeof item.argument, &item.argument));
  const std::array<size_t, 2> grid{item.grid[0], item.grid[1]}, workgroup{item.workgroup[0], item.workgroup[1]};
  double best = INFINITY;
  for (int i = 0; i < kOpenClRepeats; ++i) {
    best = std::min(best, seconds_of(CLOCK_PROCESS_CPUTIME_ID, [&] {
                      require(clEnqueueNDRangeKernel(queue, kernel, 2, nullptr, grid.data(), workgroup.data(), 0,
                                                     nullptr, nullptr));
                      require(clFinish(queue));
                    }));
    item.native(expected.all().data(), input.all().data());
    item.require_equal(output.all(), expected.all());
  }
  return best;
}

void run_on_opencl(const std::string& source) {
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  require(clGetPlatformIDs(1, &platform, nullptr));
  require(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, nullptr));
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, nullptr, nullptr);
  const char* text = source.c_str();
  cl_program program = clCreateProgramWithSource(context, 1, &text, nullptr, nullptr);
  require(clBuildProgram(program, 1, &device, "", nullptr, nullptr));
  std::vector<std::string> members;
  for (const KernelCase& item : kernel_cases()) {
    if (item.is_portable)
      members.push_back(fmt::format(R"("{}": {})", item.name, best_seconds(item, context, queue, program)));
  }
  fmt::print("{{{}}}\n", fmt::join(members, ",\n"));
}

}  // namespace
}  // namespace hsarr::test

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("Usage: opencl_bench SOURCE");
  hsarr::test::run_on_opencl(hsarr::test::read_file(argv[1]));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
