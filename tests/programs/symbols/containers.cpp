// Aborts deep within the standard library's templates.
#include <algorithm>
#include <cstdlib>
#include <functional>
#include <map>
#include <vector>

int main(int count, char **) {
    std::map<int, std::vector<int>> groups;
    for (int i = 0; i < 100 * count; i++)
        groups[i % 3].push_back(i * 7919 % 101);
    int comparisons = 0;
    std::function<bool(int, int)> less = [&](int one, int other) {
        if (++comparisons == 60)
            std::abort();
        return one < other;
    };
    for (auto &group : groups)
        std::sort(group.second.begin(), group.second.end(), less);
}
