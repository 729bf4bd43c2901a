package ndbridge.internal

import com.esotericsoftware.kryo.DefaultSerializer
import com.esotericsoftware.kryo.serializers.JavaSerializer

/** Takes a public object through Kryo, in the form that Java's serialization gives it.
  *
  * Kryo ignores `writeReplace`. It makes an empty object, by the constructor with no arguments if it
  * must, and copies the fields that are not transient. A public class cannot have the annotation
  * below, since Scala 3 and javac then need Kryo to compile against it. So each holds a carrier of
  * itself, and reads its transient fields from `whole`, which in Kryo's copy is a restored object.
  */
@DefaultSerializer(classOf[JavaSerializer])
@SerialVersionUID(1L)
final class Carrier[A <: Serializable](val whole: A) extends Serializable
