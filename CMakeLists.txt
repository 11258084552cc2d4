cmake_minimum_required(VERSION 3.18...3.31)
project(firstword LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

add_subdirectory(src/firstword/models/kokoro/native)
nanobind_add_module(_native NOMINSIZE src/firstword/models/kokoro/native/module.cpp)
target_link_libraries(_native PRIVATE kokoro)
install(TARGETS _native LIBRARY DESTINATION firstword/models/kokoro)
