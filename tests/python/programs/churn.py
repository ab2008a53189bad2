"""Makes and frees functions without end, so that new code takes the addresses of the old.

Function N is named fN, lies in the file N.py, and stands on the lines from N % 7 + 1.
"""

print(flush=True)
for number in range(100_000, 1_000_000):
    text = "\n" * (number % 7) + f"def f{number}():\n  for _ in range(5000): pass"
    space = {}
    exec(compile(text, f"{number}.py", "exec"), space)
    space.pop(f"f{number}")()
