cmake_minimum_required(VERSION 3.25)
project(sparse_training LANGUAGES CXX)

find_package(elf REQUIRED CONFIG)
add_executable(sparse_training main.cc)
target_link_libraries(sparse_training PRIVATE elf::nn)
