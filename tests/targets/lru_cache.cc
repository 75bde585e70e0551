// A cache of objects, which a list and a hash table share, and a map. Usage: lru_cache [ENTRIES]
#include <list>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "tests/targets/target.h"

namespace web
{
struct Page {
    explicit Page(int number) : body(600 + number % 400, 'x')
    {
    }
    virtual ~Page() = default;
    std::string body;
};

struct Visitor {
    virtual ~Visitor() = default;
    long visits[3] = {};
};

class Cache
{
  public:
    void put(int number)
    {
        std::string address = "https://example.org/articles/" + std::to_string(number);
        order.emplace_front(address, std::make_unique<Page>(number));
        index[address] = order.begin();
    }

  private:
    std::list<std::pair<std::string, std::unique_ptr<Page>>> order;
    std::unordered_map<std::string, decltype(order)::iterator> index;
};
} // namespace web

web::Cache page_cache;
std::map<int, std::shared_ptr<web::Visitor>> visitors;

int main(int argc, char **argv)
{
    int entries = argc > 1 ? atoi(argv[1]) : 20000;
    for (int i = 0; i < entries; i++)
        page_cache.put(i);
    for (int i = 0; i < entries / 10; i++)
        visitors[i] = std::make_shared<web::Visitor>();
    while (wait_for_test())
        continue;
}
