import scipy.linalg  # noqa: F401
from threadpoolctl import threadpool_info, threadpool_limits

from napari_plaque.core.threads import one_blas_thread


def blas_threads():
    ours = [pool for pool in threadpool_info() if "scipy" in pool["filepath"]]
    return {pool["num_threads"] for pool in ours or threadpool_info()}


def test_jobs_that_overlap_keep_the_limit_until_the_last_one_ends():
    first, second = one_blas_thread(), one_blas_thread()
    with threadpool_limits(2):
        before = blas_threads()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() == {1}
        second.__exit__(None, None, None)
        assert blas_threads() == before
