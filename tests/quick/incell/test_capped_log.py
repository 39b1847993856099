from repromatrix.incell.supervisor.capped_log import HEAD_BYTES, TAIL_BYTES, CappedLog


def logged(data, piece_bytes=50_000):
    log = CappedLog()
    for start in range(0, len(data), piece_bytes):
        log.add(data[start : start + piece_bytes])
    return log.text()


def test_output_that_just_fits_is_kept_whole():
    output = "x" * (HEAD_BYTES + TAIL_BYTES)
    assert logged(output.encode()) == output


def test_a_flood_is_cut_between_words_and_what_is_left_out_is_counted():
    output = "secret " * 100_000
    head, notice, tail = logged(output.encode()).split("\n")
    assert set(head.split()) == {"secret"}
    assert set(tail.split()) == {"secret"}
    left_out = len(output) - len(head) - len(tail)
    assert notice == f"[repromatrix: {left_out} bytes of output left out]"
