// What a user of the library writes.
#pragma once

#include <alp.hpp>

#include <vector>

/// Empty on a process that has not run the executable's constructors.
static const std::vector<long> one(1, 1);

struct Input {
    const Input *self;
    const std::vector<long> *on_heap;
    bool hooked;
};

static void count(lpf_pid_t s, const Input *in, std::vector<long> &out) {
    CHECK(!in || (in->self == in && in->on_heap->at(2) == 42));
    bool hooked = s == 0 && in->hooked;
    alp::broadcast(&hooked, sizeof hooked);
    CHECK((in != nullptr) == (hooked || s == 0));
    long threads = 0;
#pragma omp parallel reduction(+ : threads)
    threads += one.at(0);
    out.push_back(alp::sum(1));
    out.push_back(alp::sum(threads));
}

static void count_and_print(lpf_init_t init) {
    const std::vector<long> on_heap(3, 42);
    const Input in = {&in, &on_heap, init != LPF_INIT_NONE};
    std::vector<long> out;
    alp::launch(init, count, in, out);
    printf("%ld processes, %ld threads\n", out.at(0), out.at(1));
}
