/*
 * cases [--list | NAME...]: runs the named cases, or all, on the device of a default sycl::queue.
 * It prints "passed NAME" or "failed NAME: WHY" for each.
 */
#include <iostream>
#include <map>
#include <vector>

#include "tests/sycl/case.hpp"

static std::map<std::string, void (*)()> &all_cases()
{
    static std::map<std::string, void (*)()> cases;
    return cases;
}

bool case_add(const char *name, void (*run)()) noexcept
{
    return all_cases().emplace(name, run).second;
}

static bool case_run(const std::string &name)
{
    try {
        if (!all_cases().contains(name))
            throw std::runtime_error("there is no such case");
        all_cases()[name]();
    } catch (const std::exception &error) {
        std::cout << "failed " << name << ": " << error.what() << '\n' << std::flush;
        return false;
    }
    std::cout << "passed " << name << '\n' << std::flush;
    return true;
}

int main(int argc, char **argv)
{
    std::vector<std::string> names(argv + 1, argv + argc);
    bool list = names.size() == 1 && names[0] == "--list";
    if (list || names.empty()) {
        names.clear();
        for (const auto &entry : all_cases())
            names.push_back(entry.first);
    }
    bool passed = true;
    for (const std::string &name : names) {
        if (list)
            std::cout << name << '\n';
        else if (!case_run(name))
            passed = false;
    }
    return passed ? 0 : 1;
}
