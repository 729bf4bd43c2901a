package peer

import java.io.{ByteArrayInputStream, ObjectInputStream, ObjectOutputStream}
import java.nio.file.{Files, Paths}

import scala.util.Using

import com.esotericsoftware.kryo.{Kryo, KryoException}
import com.esotericsoftware.kryo.io.Input
import com.esotericsoftware.kryo.serializers.JavaSerializer

/** Objects in files, by Java's serialization or, if the name says so, by Kryo. */
object Serialized {
  def write(path: String, value: AnyRef): Unit =
    Using.resource(new ObjectOutputStream(Files.newOutputStream(Paths.get(path))))(
      _.writeObject(value)
    )

  def read(path: String): AnyRef = {
    val bytes = Files.readAllBytes(Paths.get(path))
    if (!path.endsWith(".kryo")) new ObjectInputStream(new ByteArrayInputStream(bytes)).readObject()
    else {
      val kryo = new Kryo
      // The classes of that release named this serializer themselves.
      if (path.contains("0.2.0")) kryo.setDefaultSerializer(classOf[JavaSerializer])
      try kryo.readClassAndObject(new Input(bytes))
      catch { case error: KryoException => throw Option(error.getCause).getOrElse(error) }
    }
  }
}
