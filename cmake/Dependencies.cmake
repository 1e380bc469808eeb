find_package(Threads REQUIRED)
find_package(cereal REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(pugixml REQUIRED)

# The libraries that are injected into a program should bring few shared dependencies along, so most of these link
# statically or are used as headers alone.
find_package(fmt REQUIRED)

# ROCr is loaded at run time, so that one build serves every version: only its headers are needed here.
find_path(HSA_INCLUDE_DIR hsa/hsa.h HINTS ENV ROCM_PATH PATHS /opt/rocm PATH_SUFFIXES include REQUIRED)
add_library(hsa_headers INTERFACE)
target_include_directories(hsa_headers SYSTEM INTERFACE ${HSA_INCLUDE_DIR})

find_library(ZSTD_ARCHIVE libzstd.a REQUIRED)
find_path(DEMANGLE_INCLUDE_DIR demangle.h PATH_SUFFIXES libiberty REQUIRED)
find_library(IBERTY_ARCHIVE libiberty.a HINTS /usr/lib/x86_64-linux-gnu REQUIRED)
find_library(ELF_LIBRARY elf REQUIRED)  # Shared, since ROCr loads it anyway.

# The emulator plays libdrm, so it needs only the headers. The kernel's kfd_ioctl.h looks for them under drm/.
find_path(DRM_INCLUDE_DIR amdgpu_drm.h PATH_SUFFIXES libdrm REQUIRED)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/drm_headers)
file(CREATE_LINK ${DRM_INCLUDE_DIR} ${PROJECT_BINARY_DIR}/drm_headers/drm SYMBOLIC)
add_library(drm_headers INTERFACE)
target_include_directories(drm_headers SYSTEM INTERFACE ${DRM_INCLUDE_DIR} ${PROJECT_BINARY_DIR}/drm_headers)
