// viennacl OPERATION opencl|host FILE: does the operation with one of ViennaCL's two backends,
// writes the result as doubles, and prints the time of a second run.
#define VIENNACL_WITH_OPENCL

#include <chrono>
#include <cmath>
#include <cstdio>
#include <exception>
#include <fstream>
#include <functional>
#include <map>
#include <string>
#include <vector>
#include <viennacl/compressed_matrix.hpp>
#include <viennacl/linalg/cg.hpp>
#include <viennacl/linalg/direct_solve.hpp>
#include <viennacl/linalg/prod.hpp>
#include <viennacl/matrix.hpp>

using Vector = viennacl::vector<double>;
using Matrix = viennacl::matrix<double>;

constexpr unsigned ORDER = 200;
constexpr unsigned UNKNOWNS = 20000;

static Vector make_vector(unsigned size, viennacl::context backend)
{
    std::vector<double> values(size);
    for (unsigned i = 0; i < size; i++)
        values[i] = std::sin(i);
    Vector vector(size, backend);
    viennacl::copy(values, vector);
    return vector;
}

// Its large diagonal keeps a solution well conditioned.
static Matrix make_matrix(viennacl::context backend)
{
    std::vector<std::vector<double>> rows(ORDER, std::vector<double>(ORDER));
    for (unsigned i = 0; i < ORDER; i++) {
        for (unsigned j = 0; j < ORDER; j++)
            rows[i][j] = i == j ? 20 : std::sin(i * j + i);
    }
    Matrix matrix(ORDER, ORDER, backend);
    viennacl::copy(rows, matrix);
    return matrix;
}

static Vector scale_by_norm(viennacl::context backend)
{
    Vector x = make_vector(UNKNOWNS, backend);
    Vector powers = viennacl::linalg::element_exp(x);
    double norm = viennacl::linalg::norm_2(powers);
    return x + powers / norm;
}

static Vector multiply_matrices(viennacl::context backend)
{
    Matrix matrix = make_matrix(backend);
    Matrix product(ORDER, ORDER, backend);
    product = viennacl::linalg::prod(matrix, viennacl::trans(matrix));
    return viennacl::linalg::prod(product, make_vector(ORDER, backend));
}

static Vector solve_triangle(viennacl::context backend)
{
    return viennacl::linalg::solve(make_matrix(backend), make_vector(ORDER, backend),
                                   viennacl::linalg::upper_tag());
}

static Vector solve_sparse(viennacl::context backend)
{
    std::vector<std::map<unsigned, double>> rows(UNKNOWNS);
    for (unsigned i = 0; i < UNKNOWNS; i++)
        rows[i][i] = 3 + i % 5;
    for (unsigned i = 1; i < UNKNOWNS; i++)
        rows[i][i - 1] = rows[i - 1][i] = -1;
    viennacl::compressed_matrix<double> matrix(UNKNOWNS, UNKNOWNS, backend);
    viennacl::copy(rows, matrix);
    return viennacl::linalg::solve(matrix, make_vector(UNKNOWNS, backend),
                                   viennacl::linalg::cg_tag(1e-12));
}

int main(int argc, char **argv)
try {
    const std::map<std::string, std::function<Vector(viennacl::context)>> operations = {
        {"vectors", scale_by_norm},
        {"product", multiply_matrices},
        {"triangle", solve_triangle},
        {"sparse", solve_sparse},
    };
    if (argc != 4) {
        std::fprintf(stderr, "usage: viennacl OPERATION opencl|host FILE\n");
        return 2;
    }
    viennacl::context backend(std::string(argv[2]) == "host" ? viennacl::MAIN_MEMORY
                                                             : viennacl::OPENCL_MEMORY);
    const auto &operation = operations.at(argv[1]);
    std::vector<double> values(operation(backend).size());
    auto begun = std::chrono::steady_clock::now();
    viennacl::copy(operation(backend), values);
    std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - begun;
    std::ofstream(argv[3], std::ios::binary)
        .write(reinterpret_cast<const char *>(values.data()),
               static_cast<std::streamsize>(values.size() * sizeof(double)));
    std::printf("%f\n", seconds.count());
    return 0;
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
