# colcon builds this file directly. pip builds it through setup.py and keeps only the messages.
cmake_minimum_required(VERSION 3.21)
project(timelynet)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

ament_package_xml()
file(STRINGS timelynet_ros/__init__.py version_line REGEX "^__version__")
if(NOT version_line STREQUAL "__version__ = \"${timelynet_VERSION}\"")
  message(FATAL_ERROR "package.xml and timelynet_ros/__init__.py give different versions.")
endif()

file(GLOB messages RELATIVE "${PROJECT_SOURCE_DIR}" CONFIGURE_DEPENDS msg/*.msg)
rosidl_generate_interfaces(${PROJECT_NAME} ${messages} DEPENDENCIES std_msgs)
ament_export_dependencies(rosidl_default_runtime)

# The carla_msgs stand-in is a project of its own, because rosidl names messages after the project.
# It goes inside the generated Python package, where no search path leads to it.
include(ExternalProject)
set(standin "${PROJECT_BINARY_DIR}/standin")
if(CMAKE_PROJECT_INCLUDE)
  set(project_include "-DCMAKE_PROJECT_INCLUDE=${CMAKE_PROJECT_INCLUDE}")
endif()
ExternalProject_Add(carla_msgs_standin
  SOURCE_DIR "${PROJECT_SOURCE_DIR}/build_support/carla_standin"
  BUILD_ALWAYS TRUE
  CMAKE_ARGS
    -Wno-dev
    --no-warn-unused-cli
    -DBUILD_TESTING=OFF
    -DCMAKE_BUILD_TYPE=${CMAKE_BUILD_TYPE}
    -DCMAKE_INSTALL_PREFIX=${standin}
    -DCMAKE_INSTALL_RPATH=$ORIGIN
    -DPYTHON_EXECUTABLE=${Python3_EXECUTABLE}
    -DPYTHON_INSTALL_DIR=python
    -DPython3_EXECUTABLE=${Python3_EXECUTABLE}
    ${project_include}
)
install(
  DIRECTORY "${standin}/lib" "${standin}/python/carla_msgs"
  DESTINATION "${PYTHON_INSTALL_DIR}/${PROJECT_NAME}/_standin"
)

ament_python_install_package(timelynet_ros)
install(DIRECTORY launch params resource DESTINATION share/${PROJECT_NAME})
install(DIRECTORY examples/sizing DESTINATION share/${PROJECT_NAME}/examples)

# bin/ puts the command on PATH, and lib/timelynet/ is where `ros2 run` looks.
configure_file(build_support/timelynet.in scripts/timelynet @ONLY)
install(PROGRAMS "${PROJECT_BINARY_DIR}/scripts/timelynet" DESTINATION bin)
install(PROGRAMS "${PROJECT_BINARY_DIR}/scripts/timelynet" DESTINATION lib/${PROJECT_NAME})

include(build_support/python_packages.cmake)

ament_package()
