from repromatrix.fleet.github import make_shards
from repromatrix.fleet.runners import runner_for
from repromatrix.matrix.normalise import make_cell
from repromatrix.matrix.settings import Runner

FLEET = [Runner("a10", driver="525", gpu="A10", gpus=1), Runner("cpu")]


def test_cells_that_share_a_download_share_a_shard():
    old = [make_cell({"torch": "2.3.1", "env.N": number}) for number in "12"]
    new = [make_cell({"torch": "2.5.1", "env.N": number}) for number in "12"]

    shards, unrouted = make_shards([old[0], new[0], old[1], new[1]], FLEET)

    assert [shard.cells for shard in shards] == [old, new]
    assert unrouted == {}


def test_a_big_matrix_stays_under_the_limit_and_loses_no_cell():
    cells = [make_cell({"image": f"image:{number // 2}", "gpus": str(number % 2)}) for number in range(700)]

    shards, _ = make_shards(cells, FLEET)

    assert len({shard.name for shard in shards}) == len(shards) == 250
    placed = []
    for shard in shards:
        assert len(shard.cells) <= 4
        assert {runner_for(cell, FLEET) for cell in shard.cells} == {shard.runner}
        placed += [cell.id for cell in shard.cells]
    assert sorted(placed) == sorted(cell.id for cell in cells)
