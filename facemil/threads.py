"""For processes that are facemil's own: the command and its workers."""

# Left alone, these libraries each start a thread for every core, beyond the run's budget, and spin.
ONE_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)
