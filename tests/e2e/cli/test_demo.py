import subprocess

from support.harness import BOX, REPOSITORY


def test_demo_shows_permits_denials_and_records(box):
    result = subprocess.run([*box.wrapper, REPOSITORY / "examples" / "demo.sh", BOX],
                            env=box.environment, stdin=subprocess.DEVNULL, capture_output=True,
                            text=True, check=True)
    shown, records = result.stdout.split("The records:")
    assert "apples\npears\n(status 0)" in shown
    assert "'~/project/.env' [policy: no_env]" in shown and "made-up" not in shown
    assert "'rm' [policy: no_rm]" in shown and "(status 126)" in shown
    assert [line.split()[-1] for line in records.splitlines() if " deny " in line] == [
        "no_env", "no_rm"]
