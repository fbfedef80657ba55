/* Named cases of the program `cases`, and their checks. A check that fails throws. */
#pragma once

#include <cstddef>
#include <source_location>
#include <sstream>
#include <stdexcept>
#include <string>

/* Adds a case to the program's list, and returns true. */
bool case_add(const char *name, void (*run)()) noexcept;

#define CASE(name)                                                                  \
    static void case_##name();                                                      \
    [[maybe_unused]] static const bool added_##name = case_add(#name, case_##name); \
    static void case_##name()

template <typename Found, typename Wanted>
void check_equal(const Found &found, const Wanted &wanted, const std::string &what = "the value",
                 std::source_location place = std::source_location::current())
{
    if (found == static_cast<Found>(wanted))
        return;
    std::ostringstream text;
    text << place.file_name() << ':' << place.line() << ": " << what << " is " << found << ", not "
         << wanted;
    throw std::runtime_error(text.str());
}

inline void check(bool holds, const std::string &claim,
                  std::source_location place = std::source_location::current())
{
    check_equal(holds, true, '"' + claim + '"', place);
}

/* Checks that `values[i]` is `wanted(i)`, for each i below `count`. */
template <typename Values, typename Wanted>
void check_each(const Values &values, std::size_t count, Wanted wanted,
                std::source_location place = std::source_location::current())
{
    for (std::size_t i = 0; i < count; i++) {
        auto found = values[i];
        if (found != static_cast<decltype(found)>(wanted(i)))
            check_equal(found, wanted(i), "element " + std::to_string(i), place);
    }
}
