// A solver writes each frame as text through a C++ stream. Cured: it writes the array as it is.
// rule: text-formatting
// says: formatted text for \d+ files
// never: input
// env: IOTRACE_BUDGET=64k
// operation: mesh.toVtk
#include "now.h"
#include <cmath>
#include <cstdio>
#include <fstream>
#include <string>
#include <vector>

struct Mesh {
    std::vector<double> points = std::vector<double>(90000, 1.0);

    __attribute__((noinline)) void step() {
        for (int pass = 0; pass < 20; pass++)
            for (size_t at = 1; at < points.size(); at++) points[at] = std::sqrt(points[at - 1] + at);
    }

    __attribute__((noinline)) void toVtk(int frame, bool as_text) {
        std::ofstream out("frame_" + std::to_string(frame) + ".vtk");
        if (!as_text) out.write(reinterpret_cast<char *>(points.data()), 8 * points.size());
        for (size_t at = 0; as_text && at < points.size(); at += 6) {
            for (int next = 0; next < 6; next++) out << points[at + next] << ' ';
            out << std::endl;
        }
    }
};

int main(int, char **argv) {
    Mesh mesh;
    double start = now(), in_io = 0;
    for (int frame = 0; frame < 24; frame++) {
        mesh.step();
        double before = now();
        mesh.toVtk(frame, argv[1] == std::string("bad"));
        in_io += now() - before;
    }
    printf("elapsed %.3f\nin I/O %.3f\n", now() - start, in_io);
}
