/* Names for supersteps in `lpfrun -profile` and `lpfrun -trace`. */
#ifndef LPF_PROFILE_H
#define LPF_PROFILE_H

#ifdef __cplusplus
extern "C" {
#endif

/** Names the superstep that the calling process is computing, in its innermost section. It takes no context,
 *  so BSPlib programs can call it too. One process is enough, and its last call in a superstep counts.
 *
 *  The first 200 bytes of the text are copied, as UTF-8. Nothing happens if it is NULL, if no profile or
 *  trace was asked for, or on a thread that is not a process of a section.
 *
 *  Cost: O(1) unless the job is profiled; then O(length). */
void lpf_label_superstep(const char *label);

#ifdef __cplusplus
}
#endif

#endif
