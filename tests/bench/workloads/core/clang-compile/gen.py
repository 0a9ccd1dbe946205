"""C++ source: record types, each with a store built from standard containers."""

import random

HEADERS = "algorithm functional future iostream map memory random regex sstream unordered_map"

r = random.Random(5)
for header in [*HEADERS.split(), "vector"]:
    print(f"#include <{header}>")
for i in range(6):
    types = r.choices(
        ["int", "double", "std::string", "std::vector<int>", "std::shared_ptr<long>"], k=4
    )
    print(f"""
struct Record{i} {{ std::string key; {" ".join(f"{t} f{n};" for n, t in enumerate(types))} }};
std::string report{i}(std::vector<Record{i}> rows, std::function<bool(const Record{i} &)> keep) {{
    std::{r.choice(["map", "unordered_map"])}<std::string, std::vector<Record{i}>> groups;
    std::sort(rows.begin(), rows.end(), [](auto &a, auto &b) {{ return a.f0 < b.f0; }});
    for (auto &row : rows)
        if (keep(row))
            groups[row.key].push_back(std::move(row));
    std::ostringstream out;
    for (auto &[key, group] : groups)
        out << key << ' ' << group.size() << '\\n';
    return out.str();
}}""")
