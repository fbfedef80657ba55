// ViennaCL's first conjugate-gradient solve, which builds its programs for vectors and matrices.
#define VIENNACL_WITH_OPENCL

#include <chrono>
#include <cmath>
#include <cstdio>
#include <exception>
#include <map>
#include <vector>
#include <viennacl/compressed_matrix.hpp>
#include <viennacl/linalg/cg.hpp>

constexpr unsigned UNKNOWNS = 1000;

// Solves a tridiagonal system whose solution is all ones.
static std::vector<double> solve()
{
    std::vector<std::map<unsigned, double>> rows(UNKNOWNS);
    std::vector<double> values(UNKNOWNS, 4);
    for (unsigned i = 0; i < UNKNOWNS; i++)
        rows[i][i] = 4;
    for (unsigned i = 1; i < UNKNOWNS; i++) {
        rows[i][i - 1] = rows[i - 1][i] = -1;
        values[i]--;
        values[i - 1]--;
    }
    viennacl::compressed_matrix<double> matrix(UNKNOWNS, UNKNOWNS);
    viennacl::vector<double> right_side(UNKNOWNS);
    viennacl::copy(rows, matrix);
    viennacl::copy(values, right_side);
    viennacl::copy(viennacl::linalg::solve(matrix, right_side, viennacl::linalg::cg_tag()), values);
    return values;
}

int main()
try {
    viennacl::ocl::get_queue().finish();
    auto begun = std::chrono::steady_clock::now();
    std::vector<double> solution = solve();
    std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - begun;
    for (double value : solution) {
        if (!(std::abs(value - 1) < 1e-5)) {
            std::fprintf(stderr, "the solution has %g where it should have 1\n", value);
            return 1;
        }
    }
    std::printf("viennacl_solve %f\n", seconds.count());
    return 0;
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
