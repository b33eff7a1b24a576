// Ends each line of a log with std::endl, which flushes the stream.
#include <fstream>

int main() {
    std::ofstream log("events.log");
    for (int i = 0; i < 100000; i++) log << "event accepted" << std::endl;
    return !log;
}
