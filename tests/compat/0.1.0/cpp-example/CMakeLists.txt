cmake_minimum_required(VERSION 3.20...4.0)
project(batches LANGUAGES CXX)

find_package(tokenloom REQUIRED)
add_executable(batches batches.cpp)
target_link_libraries(batches PRIVATE tokenloom::tokenloom)
