/* Stands in for Caliper, and shows that its functions are still called. */
#include <stdio.h>

void cali_begin_region(const char *name) { printf("begin %s\n", name); }
void cali_end_region(const char *name) { printf("end %s\n", name); }
