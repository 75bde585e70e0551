"""Usage: objects.py ROUNDS. Does what a service does with a request, which is mostly to allocate."""
import json
import sys


class Order:
    def __init__(self, number):
        self.number = number
        self.customer = f"customer {number % 977}"
        self.lines = [{"item": f"item {number + i}", "price": number * 0.37 + i} for i in range(4)]

    def summary(self):
        return {"id": self.number, "for": self.customer.upper().split(), "lines": self.lines}


def handle(first, cache):
    orders = [Order(number) for number in range(first, first + 100)]
    for reply in json.loads(json.dumps([order.summary() for order in orders])):
        cache[reply["id"] % 20000] = sorted(line["item"] + "!" for line in reply["lines"])


def main():
    cache = {}
    for batch in range(int(sys.argv[1])):
        handle(batch * 100, cache)


main()
