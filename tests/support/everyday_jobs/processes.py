"""Jobs that share their work among threads and processes, or look after a child.

A fork starts no program. The other start methods run Python again, and so does shared memory, for
its resource tracker.
"""

import asyncio
import multiprocessing
import os
import signal
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.pool import ThreadPool
from multiprocessing.shared_memory import SharedMemory

from .catalog import PYTHON, job

SQUARES = [0, 1, 4, 9, 16]
FOR_EVER = 86_400


def square(number):
    return number * number


@job(squares=SQUARES)
def thread_pool():
    with ThreadPool(2) as pool:
        return {"squares": pool.map(square, range(5))}


def use_a_pool(method):
    # Leaving the block ends the children with a signal.
    with multiprocessing.get_context(method).Pool(2) as pool:
        squares = pool.map(square, range(5))
        return {"squares": squares, "ran_elsewhere": pool.apply(os.getpid) != os.getpid()}


@job(squares=SQUARES, ran_elsewhere=True)
def pool_by_fork():
    return use_a_pool("fork")


@job(PYTHON, squares=SQUARES, ran_elsewhere=True)
def pool_by_spawn():
    return use_a_pool("spawn")


@job(PYTHON, squares=SQUARES, ran_elsewhere=True)
def pool_by_forkserver():
    return use_a_pool("forkserver")


def use_an_executor(method):
    with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
        return {"squares": list(pool.map(square, range(5)))}


@job(squares=SQUARES)
def executor_by_fork():
    return use_an_executor("fork")


@job(PYTHON, squares=SQUARES)
def executor_by_spawn():
    return use_an_executor("spawn")


def in_children(count, function, *arguments):
    """Call `function` in so many forks, each with its own number first, and wait for them."""
    fork = multiprocessing.get_context("fork")
    children = [fork.Process(target=function, args=(n, *arguments)) for n in range(count)]
    for child in children:
        child.start()
    for child in children:
        child.join()
    if codes := [child.exitcode for child in children if child.exitcode]:
        raise ChildProcessError(f"Children ended with {codes}.")


def put_square(number, queue, lock):
    with lock:
        queue.put(square(number))


@job(squares=SQUARES)
def queue_and_lock():
    fork = multiprocessing.get_context("fork")
    queue = fork.Queue()
    in_children(5, put_square, queue, fork.Lock())
    return {"squares": sorted(queue.get() for _ in range(5))}


def add_square(number, total, squares):
    squares[number] = square(number)
    with total.get_lock():
        total.value += square(number)


@job(total=30, squares=SQUARES)
def value_and_array():
    fork = multiprocessing.get_context("fork")
    total, squares = fork.Value("i", 0), fork.Array("i", 5)
    in_children(5, add_square, total, squares)
    return {"total": total.value, "squares": list(squares)}


def store_square(number, squares):
    squares[number] = square(number)


@job(squares=SQUARES)
def manager():
    with multiprocessing.get_context("fork").Manager() as server:
        squares = server.dict()
        in_children(5, store_square, squares)
        return {"squares": sorted(squares.values())}


def write_square(number, name):
    block = SharedMemory(name)
    block.buf[number] = square(number)
    block.close()


@job(PYTHON, squares=SQUARES)
def shared_memory():
    block = SharedMemory(create=True, size=5)
    try:
        in_children(5, write_square, block.name)
        return {"squares": list(block.buf[:5])}
    finally:
        block.close()
        block.unlink()


def answer_and_wait(pipe):
    pipe.send(square(pipe.recv()))
    time.sleep(FOR_EVER)


@job(answer=49, ended_by=-signal.SIGTERM)
def pipe_and_terminate():
    fork = multiprocessing.get_context("fork")
    ours, theirs = fork.Pipe()
    child = fork.Process(target=answer_and_wait, args=(theirs,))
    child.start()
    ours.send(7)
    answer = ours.recv()
    child.terminate()
    child.join()
    return {"answer": answer, "ended_by": child.exitcode}


@job("sort", "sleep", output="a\nb\n", codes=[0, -signal.SIGTERM])
def asyncio_subprocess():
    async def main():
        pipe = subprocess.PIPE
        sorter = await asyncio.create_subprocess_exec("sort", stdin=pipe, stdout=pipe)
        output, _ = await sorter.communicate(b"b\na\n")
        sleeper = await asyncio.create_subprocess_exec("sleep", str(FOR_EVER))
        sleeper.terminate()
        return {"output": output.decode(), "codes": [sorter.returncode, await sleeper.wait()]}

    return asyncio.run(main())


@job("sleep", outcome="timed out")
def subprocess_timeout():
    # It raises only once it has killed the child and seen it end.
    try:
        subprocess.run(["sleep", str(FOR_EVER)], timeout=0.2)
    except subprocess.TimeoutExpired:
        return {"outcome": "timed out"}
    return {"outcome": "finished"}


@job("sh", "sleep", said="ready\n", ended_by=-signal.SIGTERM)
def end_a_process_group():
    command = ["sh", "-c", f"sleep {FOR_EVER} & echo ready; wait"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as shell:
        said = shell.stdout.readline()
        os.killpg(shell.pid, signal.SIGTERM)
        # The pipe stays open until the grandchild has ended too.
        said += shell.stdout.read()
    return {"said": said.decode(), "ended_by": shell.returncode}
