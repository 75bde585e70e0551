// Allocates native buffers from a constructor, a batch for each step of the test.
import java.nio.ByteBuffer;
import java.util.ArrayDeque;

public class Orders {
    static final ArrayDeque<Orders> kept = new ArrayDeque<>();
    final ByteBuffer buffer = ByteBuffer.allocateDirect(1232);

    static void keepOrder() {
        kept.add(new Orders());
    }

    public static void main(String[] arguments) throws Exception {
        do {
            for (int i = 0; i < 1000; i++)
                keepOrder();
            System.out.println("waiting");
        } while (System.in.read() == 's');
    }
}
