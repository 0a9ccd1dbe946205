import java.nio.ByteBuffer;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.zip.CRC32;
import java.util.zip.Deflater;

/** Direct buffers and zlib streams live in malloc's memory, and the collector's threads free them. */
public class Churn {
    static long checksum(int seed) {
        Random random = new Random(seed);
        ByteBuffer input = ByteBuffer.allocateDirect(1 + random.nextInt(100_000));
        while (input.hasRemaining()) {
            input.put((byte) random.nextInt(8));
        }
        ByteBuffer output = ByteBuffer.allocateDirect(input.capacity() + 100);
        Deflater deflater = new Deflater(Deflater.BEST_SPEED);
        deflater.setInput(input.flip());
        deflater.finish();
        deflater.deflate(output);
        CRC32 crc = new CRC32();
        crc.update(output.flip());
        if (seed % 500 == 0) {
            System.gc();
        }
        return crc.getValue();
    }

    public static void main(String[] arguments) throws Exception {
        System.out.println(IntStream.range(0, 3000).parallel().mapToLong(Churn::checksum).sum());
        System.out.println(new ProcessBuilder("true").start().waitFor());
    }
}
