# The kernels and the model, as a library with no Python in it.
add_library(kokoro STATIC acoustic.cpp albert.cpp dispatch.cpp generator.cpp layers.cpp linear.cpp memory.cpp
                          rendering.cpp source.cpp spectral.cpp team.cpp)
find_package(Threads REQUIRED)
target_link_libraries(kokoro PUBLIC Threads::Threads)
target_include_directories(kokoro INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/..)

# Products are fused only where the source says so: a frame must round alike in every window.
set(common -O3 -ffp-contract=off -fno-math-errno -fno-strict-aliasing -fvisibility=hidden)
target_compile_options(kokoro PRIVATE ${common} -Wall)
set_target_properties(kokoro PROPERTIES POSITION_INDEPENDENT_CODE ON)

function(add_path name)
  string(REPLACE "-" "_" symbol "path_${name}")
  add_library(${symbol} OBJECT paths/path.cpp)
  target_compile_definitions(${symbol} PRIVATE FIRSTWORD_PATH=${symbol} FIRSTWORD_PATH_NAME="${name}")
  target_compile_options(${symbol} PRIVATE ${common} ${ARGN})
  set_target_properties(${symbol} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_sources(kokoro PRIVATE $<TARGET_OBJECTS:${symbol}>)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  add_path(neon)
  add_path(neon-dot -march=armv8.2-a+dotprod)
else()
  set(avx2 -mavx2 -mfma)
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  add_path(avx2 ${avx2})
  add_path(avx512 ${avx512})
  add_path(avx512-vnni ${avx512} -mavx512vnni)
endif()
