// Calls into the program, with any C++ exception stopped before it reaches Rust.
#include <cstdio>
#include <exception>

#include <lpf/core.h>

namespace {

template <class Call> bool completes(Call call, char *why, size_t room) {
    try {
        call();
        return true;
    } catch (const std::exception &exception) {
        std::snprintf(why, room, "%s", exception.what());
    } catch (...) {
        std::snprintf(why, room, "not a std::exception");
    }
    return false;
}

} // namespace

extern "C" bool shim_call_spmd(lpf_spmd_t spmd, lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, const lpf_args_t *args,
                               char *why, size_t room) {
    return completes([=] { spmd(ctx, pid, nprocs, *args); }, why, room);
}

extern "C" bool shim_call_fold(void (*fold)(size_t, const void *, void *), size_t count, const void *from,
                               void *into, char *why, size_t room) {
    return completes([=] { fold(count, from, into); }, why, room);
}
