"""Usage: python_service.py SCENARIO [LIBRARY]

Does one step of the scenario for each 's' on its input, and exits at any other character. Tests
know a block by its size: an object from block(N) takes exactly N bytes.
"""
import os
import sys

kept = []
BYTES_HEADER = sys.getsizeof(b"")


def block(size):
    return size - BYTES_HEADER


def extension(keeps_gil=False):
    import ctypes

    return (ctypes.PyDLL if keeps_gil else ctypes.CDLL)(sys.argv[2])


class Cache:
    def put(self):
        for _ in range(100):
            kept.append(bytes(block(211)))  # small objects
            bytes(block(213))  # small and temporary
        for _ in range(10):
            kept.append(b"x" * block(7001))  # large objects
            b"x" * block(7003)  # large and temporary


def objects():
    Cache().put()


def growing():
    buffer = bytearray()
    for _ in range(2000):
        buffer += b"0123456789"  # resized
    kept.append(buffer)


def frames():
    import asyncio
    import ctypes
    import threading

    def generate():
        yield bytes(block(5001))  # in a generator

    def delegate():
        yield from generate()

    async def fetch():
        await asyncio.sleep(0)
        kept.append(bytes(block(5002)))

    async def handle():
        await fetch()

    def work():
        kept.append(bytes(block(5003)))

    def called_back():
        kept.append(bytes(block(5004)))

    def größe_λ():
        kept.append(bytes(block(5006)))

    kept.extend(delegate())
    asyncio.run(handle())
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    extension().call_back(ctypes.CFUNCTYPE(None)(called_back))
    extension().keep_block(5005)  # without the GIL
    größe_λ()


def replaced_code():
    for number in range(10):
        scope = {"kept": kept}
        source = "\n" * number + f"def f{number}(): kept.append(bytes({block(20000 + number)}))"
        exec(compile(source, f"<made {number}>", "exec"), scope)
        scope.pop(f"f{number}")()


def recursion(depth=300):
    return recursion(depth - 1) if depth else kept.append(bytes(block(5007)))


def leak():
    for number in range(200000):
        kept.append(bytes(block(200)))  # sampled
        str(number)


def arrays():
    import numpy

    kept.append(numpy.empty(1000000))  # an array


def start_tracemalloc():
    import _tracemalloc

    _tracemalloc.start()
    objects()


def damage():
    """Damages, in turn, each word of the thread's state and of what that points to."""
    import ctypes

    with open("/proc/self/maps") as maps:
        fields = [line.split() for line in maps]
    writable = [[int(end, 16) for end in row[0].split("-")] for row in fields if row[1] == "rw-p"]
    library = extension(keeps_gil=True)
    ctypes.pythonapi.PyThreadState_Get.restype = ctypes.c_size_t

    def is_struct(address):
        return address % 8 == 0 and any(start <= address < end - 256 for start, end in writable)

    def damage_words(owner, count):
        for word in range(owner, owner + 8 * count, 8):
            library.walk_with_damage(ctypes.c_size_t(word), ctypes.c_size_t(owner))

    state = ctypes.pythonapi.PyThreadState_Get()
    damage_words(state, 24)
    for pointer in set((ctypes.c_size_t * 10).from_address(state)[3:]):
        if is_struct(pointer):
            damage_words(pointer, 2 if (3, 11) <= sys.version_info < (3, 13) else 14)
    frame = id(sys._getframe())
    if sys.version_info >= (3, 11):
        frame = ctypes.c_size_t.from_address(frame + 24).value
    damage_words(frame, 14)
    kept.append(bytes(block(5008)))


class Order:
    def __init__(self, number):
        self.number = number


class Slotted:
    __slots__ = ()


class Garbage:
    pass


def orders():
    import ctypes
    import gc

    gc.disable()
    kept.append({number: Order(number) for number in range(20000)})
    kept.append([Slotted() for _ in range(3000)])
    for _ in range(100):
        cycle = Garbage()
        cycle.itself = cycle
    for number in range(500):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(bytes(100 + number)))
    print("blocks", sys.getallocatedblocks(), flush=True)


def busy_threads():
    import json
    import threading
    import zlib

    def work():
        while True:
            text = json.dumps([{"number": number} for number in range(100)])
            eval(f"[len({text}) for _ in range(3)]")
            zlib.compress(text.encode() * 10)

    def start_more():
        while True:
            thread = threading.Thread(target=bytes, args=(1000,))
            thread.start()
            thread.join()

    if threading.active_count() == 1:
        for function in work, work, start_more:
            threading.Thread(target=function).start()


def application(_, start_response):
    kept.append(bytes(block(5009)))
    start_response("200 OK", [("Content-Length", "4")])
    return [b"done"]


def serve(scenario):
    while os.write(1, b"waiting\n") and os.read(0, 1) == b"s":
        scenario()


if __name__ == "__main__":
    serve(globals()[sys.argv[1]])
    os._exit(0)  # so that what is kept stays live
