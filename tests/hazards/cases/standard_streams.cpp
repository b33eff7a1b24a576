// Copies numbers from std::cin to std::cout, both redirected. libstdc++ peeks with getc and ungetc.
// expect: in.txt stdio bytes_read=4000
// expect: out.txt stdio bytes_written=4000
#include <cstdio>
#include <fstream>
#include <iostream>

int main() {
    std::ofstream in("in.txt");
    for (int i = 0; i < 1000; i++) in << 100 + i % 900 << '\n';
    in.close();
    if (!std::freopen("in.txt", "r", stdin) || !std::freopen("out.txt", "w", stdout)) return 1;
    for (int number; std::cin >> number;) std::cout << number << '\n';
}
