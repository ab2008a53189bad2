"""Text, binary and copied files, in the working directory."""

import pickle
import shutil

with open("text", "w") as text:
    for i in range(5000):
        print("value", i, file=text)
with open("binary", "wb") as binary:
    pickle.dump(list(range(50000)), binary)
shutil.copyfile("binary", "copy")
with open("text") as text, open("copy", "rb") as copy:
    print(text.readline(), len(pickle.load(copy)))
