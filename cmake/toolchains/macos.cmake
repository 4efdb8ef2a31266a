# macOS, with zig and no SDK. Set ZIG to the program, and PROCESSOR to aarch64 or x86_64.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ZIG PROCESSOR)
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_VERSION 20) # macOS 11, the first on Arm
set(CMAKE_SYSTEM_PROCESSOR ${PROCESSOR})
set(CMAKE_C_COMPILER ${ZIG} cc -target ${PROCESSOR}-macos.11.0)
set(CMAKE_C_CREATE_STATIC_LIBRARY "\"${ZIG}\" ar rcs <TARGET> <OBJECTS>")
set(CMAKE_C_FLAGS_INIT -g0) # zig would add debugging information unasked
set(CMAKE_INSTALL_NAME_TOOL false) # CMake insists on one, and nothing here needs it
set(CMAKE_FIND_ROOT_PATH ${CMAKE_CURRENT_LIST_DIR}) # which has no libraries
include(${CMAKE_CURRENT_LIST_DIR}/search.cmake)
