use insta::assert_snapshot;

use super::edges;

#[test]
fn targets_are_found_through_aliases_variables_and_expressions() {
    let app = r#"ADD_EXECUTABLE(app main.c) # target_link_libraries(app unused)
#[[ target_link_libraries(app
    unused) ]]
set(LIBS Acme::a)
if(WIN32)
  set(SYSTEM b)
else()
  set(SYSTEM c)
endif()
list(APPEND LIBS "$<$<CONFIG:Debug>:d>")
target_link_libraries(${UNKNOWN} ${LIBS} ${SYSTEM} m Other::unused)
target_link_libraries(app PRIVATE $<BUILD_INTERFACE:Space::e> imported)
"#;
    assert_snapshot!(edges(&[
        ("app/CMakeLists.txt", app),
        ("a/CMakeLists.txt", "add_library(acme-a a.c)\nadd_library(Acme::a ALIAS acme-a)"),
        ("b/CMakeLists.txt", "project(b)\nadd_library(${PROJECT_NAME})"),
        ("c/CMakeLists.txt", "set(NAME c)\nadd_library(\"${NAME}\" [=[)]=])"),
        ("d/CMakeLists.txt", "add_library(d)"),
        ("e/CMakeLists.txt", "add_library(e)\ninstall(EXPORT all NAMESPACE Space::)"),
        ("unused/CMakeLists.txt", "add_library(unused)\nadd_library(imported SHARED IMPORTED)"),
        ("bad/CMakeLists.txt", "\nadd_library(m"),
        ("template.cmake", "@PACKAGE_INIT@"),
    ]), @r"
    app -> a (app/CMakeLists.txt:11)
    app -> b (app/CMakeLists.txt:11)
    app -> c (app/CMakeLists.txt:11)
    app -> d (app/CMakeLists.txt:11)
    app -> e (app/CMakeLists.txt:12)
    skipped bad/CMakeLists.txt:2
    ");
}

#[test]
fn a_repository_s_own_functions_are_followed() {
    let helpers = r#"function(acme_library)
  cmake_parse_arguments(ARG "TEST" "NAME" "SOURCES;DEPS" ${ARGN})
  add_library(acme_${ARG_NAME} ${ARG_SOURCES})
  foreach(dependency IN LISTS ARG_DEPS)
    link_one(acme_${ARG_NAME} ${dependency})
  endforeach()
  acme_library(NAME again)
endfunction()
macro(link_one target name)
  target_link_libraries(${target} acme_${name})
endmacro()
"#;
    assert_snapshot!(edges(&[
        ("CMakeLists.txt", "include(Helpers)\nadd_subdirectory(app)"),
        ("cmake/Helpers.cmake", helpers),
        ("a/CMakeLists.txt", "acme_library(NAME a SOURCES a.c)"),
        ("app/CMakeLists.txt", "\nacme_library(NAME app TEST DEPS a SOURCES app.c)"),
    ]), @r"
    . -> cmake/Helpers.cmake (CMakeLists.txt:1)
    CMakeLists.txt -> cmake/Helpers.cmake (CMakeLists.txt:1)
    app -> CMakeLists.txt (CMakeLists.txt:2)
    app -> a (app/CMakeLists.txt:2)
    app/CMakeLists.txt -> CMakeLists.txt (CMakeLists.txt:2)
    ");
}

#[test]
fn a_package_is_its_project_s_folder_and_libraries() {
    assert_snapshot!(edges(&[
        ("blas/CMakeLists.txt", "project(rocBLAS)\nadd_subdirectory(library)\nadd_subdirectory(tests)"),
        ("blas/library/CMakeLists.txt", "add_library(rocblas)\nadd_subdirectory(kernels)"),
        ("blas/library/kernels/CMakeLists.txt", "set(SOURCES k.c PARENT_SCOPE)"),
        ("blas/tests/CMakeLists.txt", "add_library(helper)"),
        ("prim/CMakeLists.txt", "project(other)"),
        ("prim/cmake/rocprim-config.cmake.in", ""),
        ("demo/CMakeLists.txt", "project(OpenCL)\nadd_executable(demo)"),
        ("solver/CMakeLists.txt", "include(cmake/needs.cmake)"),
        ("solver/cmake/needs.cmake", "find_package(rocblas)\nfind_package(rocprim)\nfind_package(OpenCL)"),
    ]), @r"
    blas/library -> blas (blas/CMakeLists.txt:2)
    blas/library -> blas/library/kernels (blas/library/CMakeLists.txt:2)
    blas/library/kernels -> blas/library (blas/library/CMakeLists.txt:2)
    blas/tests -> blas (blas/CMakeLists.txt:3)
    solver -> blas (solver/cmake/needs.cmake:1)
    solver -> blas/library (solver/cmake/needs.cmake:1)
    solver -> prim (solver/cmake/needs.cmake:2)
    solver/CMakeLists.txt -> solver/cmake/needs.cmake (solver/CMakeLists.txt:1)
    ");
}

#[test]
fn of_namesakes_the_nearest_counts_and_headers_elsewhere_do_too() {
    let app = "add_executable(app ../../source/x.c)\ntarget_link_libraries(app util)\n\
               include_directories(.. ${CMAKE_CURRENT_SOURCE_DIR}/../../headers /usr/include)";
    assert_snapshot!(edges(&[
        ("one/app/CMakeLists.txt", app),
        ("one/util/CMakeLists.txt", "add_library(util)"),
        ("two/util/CMakeLists.txt", "add_library(util)"),
        ("source/x.c", ""),
        ("headers/x.h", ""),
    ]), @r"
    one/app -> headers (one/app/CMakeLists.txt:3)
    one/app -> one/util (one/app/CMakeLists.txt:2)
    one/app -> source (one/app/CMakeLists.txt:1)
    ");
}

#[test]
fn a_file_that_expands_without_bound_is_named() {
    let loops = "foreach(x 1 2 3 4 5 6 7 8 9)\n".repeat(12) + "set(y ${y}${y}.)";
    assert_eq!(edges(&[("a/CMakeLists.txt", &loops)]), "skipped a/CMakeLists.txt:0");
}

#[test]
fn folders_are_read_in_the_order_in_which_they_are_added() {
    let found = edges(&[
        ("CMakeLists.txt", "add_subdirectory(z)\nadd_subdirectory(app)"),
        ("z/CMakeLists.txt", "cuda_add_library(z)\nset(Z_LIBRARY z PARENT_SCOPE)"),
        ("app/CMakeLists.txt", "target_link_libraries(app ${Z_LIBRARY})"),
    ]);
    assert!(found.contains("app -> z (app/CMakeLists.txt:1)"), "{found}");
}

#[test]
fn a_package_is_also_known_by_what_it_installs() {
    let app = "find_package(A)\nfind_package(b)\nfind_package(c)\nlink_libraries(Space::d)";
    let found = edges(&[
        ("app/CMakeLists.txt", app),
        ("a/CMakeLists.txt", "install(EXPORT all FILE AConfig.cmake NAMESPACE Space::)"),
        ("b/CMakeLists.txt", "project(B)"),
        ("c/CMakeLists.txt", "add_library(c)"),
        ("d/CMakeLists.txt", "add_library(x)\nset_target_properties(x PROPERTIES EXPORT_NAME d)"),
    ]);
    let expected = ["a", "b", "c", "d"].into_iter().zip(1..);
    let expected = expected.map(|(to, line)| format!("app -> {to} (app/CMakeLists.txt:{line})"));
    assert_eq!(found, Vec::from_iter(expected).join("\n"));
}

#[test]
fn neither_an_unknown_name_nor_another_build_s_private_library_is_linked() {
    let app = ("app/CMakeLists.txt", "target_link_libraries(app gtest zlib ${UNKNOWN})");
    let gtest = ("other/tests/gtest/CMakeLists.txt", "add_library(gtest)");
    let zlib = ("external/zlib/CMakeLists.txt", "add_library(zlib)");
    let other = ("other/CMakeLists.txt", "add_library(${UNKNOWN})");
    assert_eq!(edges(&[app, gtest, zlib, other]), "app -> external/zlib (app/CMakeLists.txt:1)");
    let together = edges(&[app, gtest, ("CMakeLists.txt", "")]);
    assert_eq!(together, "app -> other/tests/gtest (app/CMakeLists.txt:1)");
}
