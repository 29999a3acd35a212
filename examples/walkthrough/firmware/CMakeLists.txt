cmake_minimum_required(VERSION 3.19)
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_C_COMPILER arm-none-eabi-gcc)
set(CMAKE_CXX_COMPILER arm-none-eabi-g++)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
project(firmware C CXX)

# The core and the float ABI must be those that the runtime's library was built for.
set(core -mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mfloat-abi=hard --specs=nano.specs)
add_compile_options(${core} -Os)
# rdimon passes the program's output and its exit status to QEMU.
add_link_options(${core} --specs=rdimon.specs -Wl,--section-start=.vectors=0,--undefined=vectors)
add_executable(firmware main.c startup.c)

# These two lines are all that your own project needs.
add_subdirectory(model)
target_link_libraries(firmware PRIVATE model)
