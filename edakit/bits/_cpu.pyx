"""What the processor can run. The features are those of the flags in meson.build."""

cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GNUC__)
    #define HAS(feature) __builtin_cpu_supports(feature)
    #else
    #define HAS(feature) 0
    #endif
    #define HAS_AVX2 (HAS("avx2") && HAS("bmi") && HAS("bmi2") && HAS("fma"))
    #define HAS_AVX512 (HAS_AVX2 && HAS("avx512bw") && HAS("avx512cd") && HAS("avx512dq") \
        && HAS("avx512vl") && HAS("avx512vpopcntdq"))
    """
    bint HAS_AVX2, HAS_AVX512


def supported():
    """Return, from the lowest level up, whether the processor has it."""
    return {"baseline": True, "avx2": HAS_AVX2, "avx512": HAS_AVX512}
