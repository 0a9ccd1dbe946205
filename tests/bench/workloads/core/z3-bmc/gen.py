"""SMT-LIB queries in the style of a bounded model checker."""

import random

r = random.Random(6)
print("(set-logic QF_BV)")
for query in range(3):
    print("(push)")
    for i in range(50 + 20 * (query % 2)):
        print(f"(declare-const v{i} (_ BitVec 32)) (declare-const in{i} (_ BitVec 32))")
        if i:
            a, b = (f"v{r.randrange(i)}" for _ in range(2))
            op = r.choice(["bvadd", "bvadd", "bvxor", "bvsub", "bvor", "bvmul"])
            print(f"(assert (= v{i} (ite (bvult {a} in{i}) ({op} {b} in{i}) (bvadd {a} {b}))))")
    print(f"(assert (bvugt v{i} #x00001000)) (check-sat) (pop)")
